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
SELECT CAST(sum(k) AS DECIMAL(38,0)) FROM a UNION ALL SELECT d FROM b;

-- Where Calcite's own types, literals or printing would differ.
SELECT dt + INTERVAL '120' DAY, dt - INTERVAL '-3' MONTH, dt + INTERVAL '1000' DAY FROM a;
SELECT avg(k), sum(2147483647), CAST(max(k) AS VARCHAR), 12345678901234567890.5 + 1 FROM a WHERE k != 3;
SELECT 'größe 文件 😀' || s, length('文件'), (SELECT max(k) FROM b) FROM c;
SELECT k, id FROM b ORDER BY k DESC, id;
