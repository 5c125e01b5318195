std = "lua54"
read_globals = { "gp" }
max_line_length = 120
files["engine/script/sandbox.lua"] = { globals = { "gp" } }
exclude_files = { "build*", ".env" }
