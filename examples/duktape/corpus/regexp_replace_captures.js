'Ada Byron'.replace(/(\w+) (\w+)/, '$2, $1 $3');
