-- Runs a child process, for specs that change the test runtime's settings or expect it to stop.
local process = {}

local function quoted(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

--- Returns {ok, output}, with stdout and stderr together.
function process.run(words, environment)
  local command = { "env" }
  for name, value in pairs(environment or {}) do
    command[#command + 1] = quoted(name .. "=" .. value)
  end
  for _, word in ipairs(words) do
    command[#command + 1] = quoted(word)
  end
  local pipe = assert(io.popen("exec " .. table.concat(command, " ") .. " 2>&1"))
  local output = pipe:read "a"
  return { ok = pipe:close() == true, output = output }
end

return process
