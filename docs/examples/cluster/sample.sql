-- The sample data of `./dev cluster`: 10,000 customers and a million orders, made by arithmetic.
CREATE DATABASE IF NOT EXISTS sample;
USE sample;

CREATE TABLE IF NOT EXISTS digits AS
SELECT d FROM (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) AS v (d);

CREATE TABLE IF NOT EXISTS customers AS
SELECT id,
       'Customer ' || CAST(id AS VARCHAR) AS name,
       CASE id % 7 WHEN 0 THEN 'Africa' WHEN 1 THEN 'Americas' WHEN 2 THEN 'Americas' WHEN 3 THEN 'Europe'
                   ELSE 'Asia' END AS region
FROM (SELECT a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS id FROM digits a, digits b, digits c, digits e) AS ids;

CREATE TABLE IF NOT EXISTS orders AS
SELECT id,
       id * 31 % 9973 AS customer_id,
       CAST((id * 97 % 49999 + 100) * 0.01 AS DECIMAL(10, 2)) AS amount
FROM (SELECT c.id * 100 + a.d * 10 + b.d AS id FROM customers c, digits a, digits b) AS ids;
