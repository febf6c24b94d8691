-- A column of every common type, and the rows of the snapshot.
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE things (
  id int PRIMARY KEY, small smallint, big bigint, flag boolean, single real, wide double precision,
  price numeric(12,2), huge numeric(50,10), loose numeric, cash money,
  name varchar(20) DEFAULT 'none', code char(3), doc text, blob bytea, uid uuid, plain json, tree jsonb, page xml, feeling mood, address inet,
  day date, clock time, clock3 time(3), zoned_clock timetz, local timestamp, local3 timestamp(3), instant timestamptz, span interval, bits bit(9),
  ns int[], words text[], prices numeric(6,2)[], days date[], uids uuid[], spot point
);
-- Uncompressed, so that a few kilobytes are TOASTed.
ALTER TABLE things ALTER doc SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER tree SET STORAGE EXTERNAL,
  ALTER ns SET STORAGE EXTERNAL, ALTER words SET STORAGE EXTERNAL, ALTER uids SET STORAGE EXTERNAL;

CREATE FUNCTION add_thing(n int, size int) RETURNS void LANGUAGE sql AS $$
  INSERT INTO things VALUES (
    n, -n, 9007199254740993 + n, n % 2 = 0, 1.5 * n, 0.1 * n,
    -19.99 * n, 1234567890123456789012345678901234567890.0123456789, 3.14159 * n, 12.34,
    'größe ' || n, 'abc', repeat('text ' || n, size), convert_to(repeat('é' || n, size), 'UTF8'), md5(n::text)::uuid, '{"a": [1, 2]}',
    jsonb_build_object('n', n, 'pad', repeat('pad', size)), '<a>b</a>', 'fine', '10.1.2.3',
    date '2022-01-08' - n * 9000, '22:13:20.123456', '22:13:20.123', '22:13:20.123456+02',
    '2023-11-14 22:13:20.123456', '1901-11-14 22:13:20.123', '2023-11-14 22:13:20.123456+02', '3 days 04:05:06.78', b'100000101',
    ARRAY(SELECT generate_series(n, n + size)), ARRAY(SELECT 'w' || generate_series(n, n + size / 3)), '{1.25,NULL,-3}', '{2022-01-08,1969-12-31}',
    ARRAY(SELECT md5(generate_series(n, n + size / 5)::text)::uuid), point(n, 2.5))
$$;

SELECT add_thing(1, 1), add_thing(2, 750), add_thing(3, 1);
INSERT INTO things (id, name) VALUES (4, NULL);

CREATE TABLE notes (id int PRIMARY KEY, note text);
INSERT INTO notes SELECT n, 'old' FROM generate_series(1, 9) n;

CREATE TABLE limits (id int PRIMARY KEY, day date, local timestamp, local3 timestamp(3), instant timestamptz);
INSERT INTO limits VALUES (1, 'infinity', 'infinity', 'infinity', 'infinity'), (-1, '-infinity', '-infinity', '-infinity', '-infinity');
