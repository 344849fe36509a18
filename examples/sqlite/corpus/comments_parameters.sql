-- line comment
SELECT /* block */ ?1, :name, @v, $x, `a` FROM (SELECT 1 AS a);
