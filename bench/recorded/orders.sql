PRAGMA synchronous = OFF;
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
CREATE INDEX by_customer ON orders (customer);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000)
INSERT INTO orders SELECT i, i * 7919 % 10007, printf('item %d', i * 31 % 977), i % 1000 / 7.0 FROM n;
SELECT item, count(*), round(sum(price)) FROM orders GROUP BY item ORDER BY 3 DESC LIMIT 3;
SELECT count(*) FROM orders WHERE item LIKE '%77%';
SELECT count(*) FROM orders a JOIN orders b ON a.customer = b.customer WHERE a.id < 20000;
UPDATE orders SET price = price * 2 WHERE customer % 3 = 0;
SELECT customer, round(avg(price), 2) FROM orders GROUP BY customer ORDER BY 2 DESC, 1 LIMIT 3;
