CREATE TABLE e(id PRIMARY KEY, boss);
INSERT INTO e VALUES(1,NULL),(2,1),(3,2);
SELECT x.id, z.id FROM e x, (e y JOIN e z ON y.boss=z.id) WHERE x.boss=y.id;
