SELECT coalesce(NULL, 2), ifnull(NULL, 'd'), nullif(1, 1), iif(0, 'y', 'n'), NULL IS NOT DISTINCT FROM NULL;
