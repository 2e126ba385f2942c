-- Calls that a search would take too long to find, by the end of the function's name. `next` has
-- those of a function that it returns. The ops' calls come from their records.
--
-- A recipe is the source of a value, or a table of recipes. A call's is the list of its arguments.
local op_calls = require "spec.support.op_calls"
local spell = require("hop.check.samples").spell

local RECORD = {
  name = '"mine"',
  inputs = { '"x"' },
  options = { by = "2" },
  forward = "double",
  backward = "double",
  dtypes = { '"float32"' },
  needs = { '"x"' },
  samples = { { x = { "3" } } },
}
local KERNEL =
  { name = '"k"', args = { '"out y"', '"int32 n"' }, source = '""', params = { N = "1" } }
local DECLARED = { '"k"', '"wi"', '"y"', '"n"' }
local NPZ = '(hop.save("x.npz", { a = hop.ones { 3 } }) or "x.npz")'
local ARCHIVE = '(require("hop.core").zip.open(io.open' .. NPZ .. "))"
local GETPID = 'require("hop.core").kernels.find_entry("libc.so.6", "getpid")'

local seeds = {
  bench = { { "double", { rounds = "1", calls = "1", cache = '"warm"' } } },
  ["hop.compile"] = { { "double" }, next = { { "x(3)" }, { "x(3)", { "x(3)" } } } },
  explain = { { "double", "x(3)" } },
  grad = { { "hop.sum" }, next = { { "x(3)" } } },
  value_and_grad = { { "hop.sum" }, next = { { "x(3)" } } },
  vjp = { { "double", "x(3)" }, next = { { "x(3)" } } },
  gradcheck = { { "double", { "x(3)" }, { order = "2" } } },
  op = { { RECORD }, next = { { "x(3)", { by = "1" } } } },
  kernel = {
    { KERNEL },
    { { name = '"k"', args = { '"x"' }, expression = '"x + 1"' } },
    next = { { "x(3)", "1" }, { "x(3)" } },
  },
  ["hop.save"] = {
    { '"x.safetensors"', { a = "x(3)" }, { metadata = { k = '"v"' } } },
    { '"x.npz"', { a = "x(3)" }, { compress = "true" } },
  },
  ["hop.load"] = {
    { '(hop.save("x.npy", x(3)) or "x.npy")', {} },
    { NPZ, { names = { '"a"' } } },
  },
  ["hop.inspect"] = { { NPZ } },
  ["zip.open"] = { { "io.open" .. NPZ } },
  ["zip.save"] = { { '"x"', { '"a"' }, { '""' }, { "x(3)" }, "true" } },
  ["zip.close"] = { { ARCHIVE } },
  ["zip.describe"] = { { ARCHIVE, "0" } },
  ["zip.head"] = { { ARCHIVE, "0", "3" } },
  ["zip.verify"] = { { ARCHIVE, "0", "140" } },
  ["zip.load"] = { { "137", { "3" }, '"uint8"', "false", '"cpu"', ARCHIVE, "0" } },
  full = { { { "3" }, "1", {} } },
  squeeze = { { "x(1, 3)", "0" } },
  __index = { { "x(2, 3)", '"0, :"' } },
  __newindex = { { "x(2, 3)", '"0, :"', "1" } },
  first_difference = { { "x(3)", "x(3)", "0", "0" } },
  set_sum_strategy = { { '"fastest"' } },
  start_timer = { { '"cpu"', "0" } },
  ["file_transfers.save"] = { { '"x"', '""', { "x(3)" } } },
  ["programs.describe"] = { { "program()" } },
  ["programs.free"] = { { "program()" } },
  as_strided = { { "x(3)", { "2" }, { "1" }, "1" } },
  ["kernels.classify"] = { { DECLARED, { "x(3)", "1" } } },
  ["kernels.launch"] = { { DECLARED, { "x(3)", "1" }, "nil", "false", "1", "1" } },
  ["kernels.find_entry"] = { { '"libc.so.6"', '"getpid"' } },
  ["kernels.call_entry"] = {
    {
      { '"k"', '"w"', '"y"' },
      { "x(3)" },
      { '"pointer"', '"int32"' },
      { "false", "1" },
      GETPID,
      "false",
      '"f"',
    },
  },
  ["kernels.make"] = { { DECLARED, { "3" }, "x(3)", "1", '"int32"' } },
  ["programs.run"] = { { "built(program(x(2, 3)))", { "x(2, 3)" } } },
  ["programs.build"] = { { "program()", "1" } },
  ["file_transfers.load"] = {
    { "0", { "3" }, '"uint8"', "false", '"cpu"', 'io.open "last-call"' },
  },
}

local function recipe_of(value)
  if type(value) ~= "table" then
    return spell(value)
  elseif value.values then
    return ("filled(%s, %q, %s)"):format(spell(value.shape), value.dtype, spell(value.values))
  end
  local recipe = {}
  for key, item in pairs(value) do
    recipe[key] = recipe_of(item)
  end
  return recipe
end

for _, names in pairs(op_calls.names) do
  for _, name in ipairs(names) do
    seeds[name] = {}
    for i, call in ipairs(op_calls.of(name)) do
      seeds[name][i] = recipe_of(call.arguments)
    end
  end
end

return seeds
