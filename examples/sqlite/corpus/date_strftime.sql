SELECT strftime('%Y %j %W %w %H:%M:%f %s %%', '2012-12-21T10:20:30.5Z');
