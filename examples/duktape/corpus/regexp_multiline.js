'One\ntwo\nTHREE'.match(/^t\w+$/gim);
