-- Fills, indexes and aggregates a table in memory.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, detail TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)
INSERT INTO orders
SELECT i, printf('customer%d', i * 7919 % 5003),
       json_object('item', hex(i % 211), 'count', i % 9, 'note', printf('%.*c', i % 80, 'x'))
FROM n;
CREATE INDEX by_customer ON orders(customer);
UPDATE orders SET detail = json_set(detail, '$.buyer', upper(customer)) WHERE id % 2 = 0;
SELECT count(*), sum(length(items)) FROM (
    SELECT group_concat(DISTINCT json_extract(detail, '$.item')) AS items
    FROM orders GROUP BY customer);
