-- Each must give what DuckDB gives. One that ends in ORDER BY must fix the order of all its rows.

-- Values at the ends of their types cross the exchange, and serve as keys.
SELECT * FROM extremes ORDER BY id;
SELECT sum(t), sum(i), sum(l), sum(d), avg(l), min(f), max(f), min(dt), max(d) FROM extremes;
SELECT f, count(*) FROM extremes GROUP BY f;
SELECT id FROM extremes ORDER BY f DESC, id;
SELECT x.id, y.id FROM extremes x JOIN extremes y ON x.f = y.f;
SELECT x.id, y.id FROM extremes x JOIN extremes y ON x.r = y.f;
SELECT x.id, y.id FROM extremes x FULL JOIN extremes y ON x.t = y.l;
SELECT x.id, y.id FROM extremes x JOIN extremes y ON x.l = y.d;
SELECT x.id, y.id FROM extremes x JOIN extremes y ON x.l = CAST(y.l AS DOUBLE);
SELECT x.id, y.id FROM extremes x JOIN extremes y ON x.i = CAST(y.i AS FLOAT);
SELECT id FROM extremes WHERE f > 1e300 OR l = -9223372036854775808 OR dt = DATE '1582-10-10';

-- NULL and no rows.
SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM b);
SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM c);
SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM no_rows);
SELECT id, (SELECT count(*) + 1 FROM b WHERE b.k = a.k) FROM a;
SELECT id FROM a WHERE (SELECT count(*) FROM c WHERE c.k = a.k) = 0;
SELECT count(*), count(DISTINCT k), sum(k), avg(d), max(s) FROM no_rows;
SELECT k, count(*) FROM no_rows GROUP BY ROLLUP (k);
SELECT 1 FROM no_rows GROUP BY k HAVING count(*) = 0;
SELECT c.id, n.id FROM no_rows n RIGHT JOIN c ON n.k < c.k;
SELECT a.id, c.id FROM a FULL JOIN c ON a.k > c.k + 30;

-- Forms that the generator does not write.
SELECT 7 / 2, -7 % 2, 'a' || NULL, CASE WHEN 1 < 2 THEN 'a' ELSE 'abc' END || '|', 'a' = 'a ', 1 / 0, NULL;
SELECT * FROM b JOIN c USING (k);
SELECT k, b.id, c.id FROM b FULL JOIN c USING (k);
SELECT a.id, b.id, c.id FROM a, b, c WHERE a.id = b.id AND b.k = c.k;
SELECT J + 1 AS Next, COUNT(*) AS n FROM A GROUP BY next HAVING n > 1 ORDER BY N DESC, 1;
SELECT s FROM a ORDER BY k DESC, id LIMIT 7 OFFSET 2;
SELECT count(*) FROM (SELECT * FROM big LIMIT 2500 OFFSET 10) t;
SELECT j, b, grouping(j, b), count(DISTINCT k), count(DISTINCT s), sum(d) FROM a GROUP BY CUBE (j, b);
SELECT j, sum(sum(k)) OVER (ORDER BY j) FROM a GROUP BY j;
SELECT * FROM ((SELECT k FROM a) UNION (SELECT k FROM b) ORDER BY 1 LIMIT 3) t;
SELECT date(ts), date('1994-01-01') + INTERVAL '1' YEAR FROM c;
SELECT * FROM odd ORDER BY "c1";

-- Rewrites that depend on the sizes of tables.
SELECT c.id, count(big.id), sum(big.d), min(big.s) FROM c LEFT JOIN big ON big.j = c.j GROUP BY c.id;
SELECT count(*), sum(big.d) FROM big JOIN c ON big.j = c.j;
SELECT id FROM c WHERE EXISTS (SELECT 1 FROM big WHERE big.id = c.id AND big.j <> c.j);
SELECT id FROM c WHERE NOT EXISTS (SELECT 1 FROM big WHERE big.id = c.id AND big.j > c.j);
SELECT id FROM nulls_only n WHERE NOT EXISTS (SELECT 1 FROM big WHERE big.k IS NOT DISTINCT FROM n.k AND big.id < n.id * 9);
SELECT * FROM (SELECT a.s FROM a JOIN (SELECT max(s) s FROM b WHERE s = '7') m ON a.s >= m.s AND a.s <= m.s) WHERE CAST(s AS INT) = 7;

-- Types of results.
SELECT d + f, d * d, d - k, d % 0.75, k * 1.50, -d, k / j, k // j, round(d, 1), d::DECIMAL(5,1), f % 2 FROM b;
SELECT sum(k) * 1.5, sum(d) * sum(d), sum(k) / count(*), sum(k) % 7, sum(f), sum(b), round(avg(d), 2) FROM b;
SELECT d FROM a UNION SELECT k FROM b UNION ALL SELECT f FROM c;
SELECT dt FROM a INTERSECT SELECT ts FROM b;
SELECT 2147483648, 9223372036854775808, 0.10, 1e2, -0.5, 123456789012345678901234567890.123, '', DATE '0099-01-01';
SELECT id, k FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY id) = 1;
SELECT arg_max(s, id), arg_min(k, id), median(d), corr(k, j), covar_pop(d, f) FROM a GROUP BY b;
SELECT id, sum(k) OVER w, count(*) OVER w FROM a WINDOW w AS (PARTITION BY j ORDER BY id);
SELECT sum(l) // 2, -7 // sum(t), sum(i) // 0, sum(i) // NULL FROM extremes;
SELECT sum(k) FROM a UNION ALL SELECT d FROM b;

-- Where Calcite's own types, literals or printing would differ.
SELECT dt + INTERVAL '120' DAY, dt - INTERVAL '-3' MONTH, dt + INTERVAL '1000' DAY FROM a;
SELECT avg(k), sum(2147483647), CAST(max(k) AS VARCHAR), 12345678901234567890.5 + 1 FROM a WHERE k != 3;
SELECT 'größe 文件 😀' || s, length('文件'), (SELECT max(k) FROM b) FROM c;
SELECT k, id FROM b ORDER BY k DESC, id;

-- What a name stands for.
SELECT CAST(id AS VARCHAR) FROM a ORDER BY id DESC LIMIT 3;
SELECT * FROM (SELECT id FROM c ORDER BY +1 DESC, +(1) DESC, id LIMIT 3) t;
SELECT count(*), max(id) FROM c GROUP BY +1;
SELECT -id AS 'ID' FROM c ORDER BY id;
SELECT (SELECT sum(n + k) AS k FROM (VALUES (1), (2)) v(n)) FROM c;
SELECT k, (SELECT count(*) FROM b GROUP BY GROUPING SETS ((c.k), (b.k)) HAVING b.k = c.k) FROM c;
SELECT k, (SELECT count(*) FROM (SELECT (SELECT c.k) x FROM b GROUP BY ROLLUP (c.k)) WHERE x IS NULL) FROM c;
SELECT 'all', j FROM c GROUP BY GROUPING SETS (('all'), (j));
SELECT j + id FROM c GROUP BY GROUPING SETS ((j, id), (CAST(j AS BIGINT)));

-- WITH queries that are kept for several uses.
WITH w AS (SELECT k, count(*) n, max(s) s FROM a GROUP BY k) SELECT x.s, y.n FROM w x JOIN w y USING (k) WHERE x.n > 3;
WITH w AS (SELECT a.id, c.k FROM a JOIN c USING (j)) SELECT id FROM w UNION ALL SELECT id FROM b UNION ALL SELECT k FROM w;
WITH w AS (SELECT DISTINCT j FROM b), v AS (SELECT x.j FROM w x, w y WHERE x.j < y.j)
SELECT id, (SELECT count(*) FROM v WHERE v.j < c.j) FROM c WHERE j NOT IN (SELECT j FROM v);
WITH w AS (SELECT id, NULL n FROM a ORDER BY id LIMIT 9) SELECT count(*) FROM w WHERE id < (SELECT avg(id) FROM w);
SELECT id, (WITH w AS (SELECT max(id) m FROM b WHERE b.k = c.k) SELECT x.m + y.m FROM w x, w y) FROM c;

-- Where DuckDB's optimizer goes wrong.
SELECT CAST(l AS INT) AS v FROM ramp ORDER BY v DESC LIMIT 3;
SELECT * FROM (SELECT 4294966000 AS v UNION ALL SELECT i::BIGINT FROM ramp) ORDER BY v LIMIT 1;
SELECT (SELECT k FROM b GROUP BY ROLLUP (c.id, k) ORDER BY 1 LIMIT 1) FROM c;
SELECT count(*) FROM b WHERE date_trunc('month', ts) <> TIMESTAMP '2024-01-31 00:00:00';
