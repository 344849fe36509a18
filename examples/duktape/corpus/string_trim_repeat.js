' \t\u00a0pad\n'.trim().repeat(3).concat('!', 1);
