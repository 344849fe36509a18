'one two'.replace('two', "[$&|$`|$'|$$]");
