-- hop: strided CPU and GPU tensors, with forward and backward operators.
local core = require "hop.core"
local op = require "hop.op"
local ops = require "hop.ops"
local tensor = require "hop.tensor"

---@class hop
---@field [string] function
local hop = { version = core.version }

-- Every function whose first argument is a tensor is also a method.
---@type table<string, function>
local methods = {}
for _, functions in ipairs({ op.methods, ops.functions }) do
  for name, method in pairs(functions) do
    methods[name], hop[name] = method, method
  end
end
for name, f in pairs(core.functions) do
  hop[name] = f
end

-- Most scripts use few of these, and should not wait for the rest to load.
local LAZY = {
  ["hop.autograd"] = { "vjp", "grad", "value_and_grad", "stop_gradient" },
  ["hop.bench"] = { "bench" },
  ["hop.close"] = { "equal", "allclose", "assert_close" },
  ["hop.compile"] = { "compile", "explain" },
  ["hop.files"] = { "save", "load", "inspect" },
  ["hop.gradcheck"] = { "gradcheck" },
  ["hop.kernel"] = { "kernel" },
  ["hop.split"] = { "split" },
  ["hop.user_op"] = { "op" },
}
for module, names in pairs(LAZY) do
  for _, name in ipairs(names) do
    hop[name] = op.entry(function(...)
      return require(module)[name](...)
    end)
  end
end
for _, name in ipairs({ "split", "stop_gradient", "equal", "allclose", "assert_close" }) do
  methods[name] = hop[name]
end
tensor.install(methods)

return hop
