ATTACH ':memory:' AS aux;
CREATE TABLE aux.t(a); INSERT INTO aux.t VALUES(1);
SELECT aux.t.a FROM aux.t;
DETACH aux;
