-- Builds disk.c for the `describe` in which it is called.
local busted = require "busted"
local host = require "spec.support.host"

---@return fun(way: string, call: integer): string words to go before a command
return function()
  local library

  busted.lazy_setup(function()
    library = os.tmpname()
    local compile = "${CC:-cc} -Wall -Wextra -Werror -shared -fPIC spec/faults/disk.c -o "
    busted.assert.equal("", host.run(compile .. library).stderr)
  end)

  busted.lazy_teardown(function()
    os.remove(library)
  end)

  -- A job in the background inherits SIGINT ignored.
  return function(way, call)
    local words = "env --default-signal=INT HOP_DEVICE=cpu LD_PRELOAD=%s DISK_FAULT='%s %d'"
    return words:format(library, way, call)
  end
end
