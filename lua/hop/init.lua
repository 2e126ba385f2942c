-- hop: strided CPU and GPU tensors, with forward and backward operators.
local core = require "hop.core"
local ops = require "hop.ops"
local tensor = require "hop.tensor"

---@class hop
---@field [string] function
local hop = { version = core.version }

-- Every function whose first argument is a tensor is also a method.
---@type table<string, function>
local methods = {}
for _, functions in ipairs({ core.methods, ops.functions }) do
  for name, method in pairs(functions) do
    methods[name], hop[name] = method, method
  end
end
for name, f in pairs(core.functions) do
  hop[name] = f
end
-- Most scripts touch no file, and should not wait for the formats and JSON to load.
for _, name in ipairs({ "save", "load" }) do
  hop[name] = function(...)
    return require("hop.files")[name](...)
  end
end
tensor.install(methods)

return hop
