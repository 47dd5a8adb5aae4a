SELECT c.region, count(*) AS orders, sum(o.amount) AS revenue
FROM sample.orders o JOIN sample.customers c ON o.customer_id = c.id
GROUP BY c.region
ORDER BY revenue DESC;
