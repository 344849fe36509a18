local config = {}
return config.window.width
