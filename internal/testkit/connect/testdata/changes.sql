SELECT add_thing(5, 1), add_thing(6, 750), add_thing(7, 1);
UPDATE things SET price = 0.01, name = NULL, local = '9999-12-31 23:59:59.999999', instant = '0001-01-01 00:00:00Z' WHERE id = 1;
DELETE FROM things WHERE id IN (3, 7);

-- These leave TOASTed values unchanged, through two changes of key.
UPDATE things SET small = 7 WHERE id IN (2, 6);
UPDATE things SET doc = repeat('new', 900), blob = NULL WHERE id = 2;
UPDATE things SET id = 8 WHERE id = 6;
UPDATE things SET id = 9 WHERE id = 8;

ALTER TABLE things ADD added date, DROP code, ALTER small TYPE int, ALTER price TYPE numeric(14,3), ALTER local3 TYPE timestamp(6);
UPDATE things SET added = '2024-02-29', small = 70000, price = 1.125, local3 = '2024-02-29 01:02:03.000004' WHERE id = 2;

INSERT INTO limits SELECT 2 * id, day, local, local3, instant FROM limits;

-- In one transaction, so only the place in the log tells which rows came after the truncate.
BEGIN;
INSERT INTO notes VALUES (10, 'doomed'), (11, 'doomed');
TRUNCATE notes;
INSERT INTO notes VALUES (2, 'new'), (12, 'new'), (13, 'new'), (14, 'the last');
COMMIT;
