encodeURI('/a b?q=\u00e9#top') + encodeURIComponent('&=\ud83d\ude00');
