-- Makes shared libraries fail to load, by putting empty files ahead of them.
local host = require "spec.support.host"

local libraries = {}

---Returns a variable's assignment for the shell, and a function that removes the files.
---@param ... string file names
---@return string
---@return function
function libraries.broken(...)
  local folder = host.run("mktemp -d").stdout:match "[^\n]+"
  for _, name in ipairs({ ... }) do
    assert(io.open(folder .. "/" .. name, "w")):close()
  end
  return ("LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH"):format(folder),
    function()
      host.run("rm -r " .. host.quote(folder))
    end
end

return libraries
