-- `hopsh --sandbox`. This runs in hopsh's own state, and the user's code in a second one.
local create = require "hopsh.sandbox"

-- As hop_limit numbers them.
local LIMITS = { ["lua-bytes"] = 0, ["tensor-bytes"] = 1, elements = 2, milliseconds = 3 }

local SET_UP = [[
  local device, first = ...
  if device ~= "" then
    hop.set_device(device)
  end
  arg = table.move({ select(3, ...) }, 1, select("#", ...) - 2, math.tointeger(first + 0), {})
]]

local command = {}

---@param text string NAME=VALUE
---@return integer[]? limit its number and value
---@return string? problem
function command.parse_limit(text)
  local name, digits = text:match "^([^=]*)=(%d+)$"
  local value = digits and math.tointeger(tonumber(digits))
  if not LIMITS[name] or not value or value == 0 then
    local message = "--limit must be lua-bytes, tensor-bytes, elements or milliseconds, then = and"
      .. " a positive integer, got %q"
    return nil, message:format(text)
  end
  return { LIMITS[name], value }
end

---@param words string[] with the program's name at 0
---@param line hop.CommandLine
---@return string? problem
function command.run(words, line)
  local sandbox, script = create(), line.script
  local problem = sandbox:run(
    "hopsh",
    SET_UP,
    line.device or "",
    tostring(-(script or 0)),
    table.unpack(words, 0)
  )
  for _, limit in ipairs(line.limits) do
    problem = problem or sandbox:set_limit(limit[1], limit[2])
  end
  for _, code in ipairs(line.code) do
    problem = problem or sandbox:run("(command line)", code)
  end
  if script then
    problem = problem or sandbox:run_file(table.unpack(words, script))
  elseif #line.code == 0 then
    problem = problem or sandbox:run_file "-"
  end
  return problem or sandbox:sync()
end

return command
