decodeURIComponent('ok%20then%E2%28');
