/(\d{4})-(\d\d)(?:-(\d+))?/.exec('due 2021-07 or later');
