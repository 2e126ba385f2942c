-- Declares one test for each scenario of a C program. It takes the name, and succeeds in silence.
local busted = require "busted"
local host = require "spec.support.host"

local QUIET_SUCCESS = { status = 0, stdout = "", stderr = "" }

---@param source string
---@param names string[]
---@param settings? table<string, string> shell words to go before a scenario's command
return function(source, names, settings)
  local program

  busted.lazy_setup(function()
    program = host.c_program(source)
  end)

  busted.lazy_teardown(function()
    os.remove(program)
  end)

  for _, name in ipairs(names) do
    busted.it((name:gsub("_", " ")), function()
      local command = ("%s %s %s"):format(settings and settings[name] or "", program, name)
      busted.assert.same(QUIET_SUCCESS, host.run(command))
    end)
  end
end
