SELECT date('2020-01-31', '+1 month', 'start of month', 'weekday 5'), datetime('2000-02-29', '-1 year', '+36 hours');
