-- Tells hop's own Lua from its users'. A trace sees the calls that hop's own makes, as of `next`,
-- but not its indexing. So it must traverse a user's table before it indexes that.
local core = require "hop.core"
local op = require "hop.op"

local own = {}

---How the chunk names of hop's files start.
---@type string
own.prefix = debug.getinfo(1, "S").source:match "^(.*)capture[/\\]own%.lua$"

---Whether a chunk name is that of one of hop's modules. A script may lie in a folder `hop` too.
---@type table<string, boolean>
own.sources = setmetatable({ [""] = false, [own.prefix .. "autograd/set_field.lua"] = false }, {
  __index = function(known, source)
    local path = source:sub(1, #own.prefix) == own.prefix and source:sub(#own.prefix + 1)
    local module = path and ("hop." .. path):gsub("%.lua$", ""):gsub("/", "."):gsub("%.init$", "")
    known[source] = module and package.loaded[module] ~= nil
    return known[source]
  end,
})

---@param value any
---@return boolean
function own.is_function(value)
  local source = type(value) == "function" and debug.getinfo(value, "S").source or ""
  return op.is_entry(value) or source:sub(1, 1) == "@" and own.sources[source]
end

---What hop's closures hold for themselves, and not for the user.
---@type table<any, true>
own.private = setmetatable({}, { __mode = "k" })

own.private[_G] = true
for _, member in pairs(core) do
  own.private[member] = true
  for _, native in pairs(type(member) == "table" and member or {}) do
    own.private[native] = type(native) == "function" or nil
  end
end
for hooked in pairs(op.natives) do
  own.private[hooked] = true
end

---The set of hop's modules.
---@return table<any, true>
function own.modules()
  local modules = {}
  for name, module in pairs(package.loaded) do
    if name == "hop" or type(name) == "string" and name:find "^hop%." then
      modules[module] = true
    end
  end
  return modules
end

return own
