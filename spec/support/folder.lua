-- A scratch folder for specs that read and write files.
local host = require "spec.support.host"

local Folder = {}
Folder.__index = Folder

local function make_root()
  return assert(host.run("mktemp -d").stdout:match "[^\n]+")
end

function Folder.new()
  return setmetatable({ root = make_root() }, Folder)
end

---A folder that exists only between two of busted's hooks, such as `setup` and `teardown`.
---@param before fun(f: function)
---@param after fun(f: function)
function Folder.between(before, after)
  local folder = setmetatable({}, Folder)
  before(function()
    folder.root = make_root()
  end)
  after(function()
    folder:remove()
  end)
  return folder
end

---A folder that is removed when the running test ends.
---@param finally fun(f: function) busted's
function Folder.for_test(finally)
  local folder = Folder.new()
  finally(function()
    folder:remove()
  end)
  return folder
end

---@param name string
function Folder:path(name)
  return self.root .. "/" .. name
end

---@param name string
---@param bytes string
---@return string path
function Folder:write(name, bytes)
  local file <close> = assert(io.open(self:path(name), "wb"))
  assert(file:write(bytes))
  assert(file:flush())
  return self:path(name)
end

---@param name string
---@return string
function Folder:read(name)
  local file <close> = assert(io.open(self:path(name), "rb"))
  return file:read "a"
end

---What a shell command prints when run in the folder. It must succeed.
---@param command string
---@return string
function Folder:run(command)
  local result = host.run(("cd %s && %s"):format(host.quote(self.root), command))
  assert(result.status == 0, result.stderr)
  return result.stdout
end

function Folder:remove()
  host.run("rm -rf " .. host.quote(self.root))
end

return Folder
