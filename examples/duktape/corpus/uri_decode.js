decodeURI('%2Fa%20b%C3%A9') + decodeURIComponent('%E2%82%AC%26');
