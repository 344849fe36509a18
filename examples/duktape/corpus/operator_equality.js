[null == undefined, '1' == 1, true == '1', [2] == 2, NaN != NaN, 0 === -0, {} !== {}];
