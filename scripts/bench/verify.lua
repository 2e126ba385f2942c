-- Checks every element of a workload's results, with no tolerance: summands are small integers,
-- whose sums are exact, and the one division of amax and amin is correctly rounded.
local core = require "hop.core"
local hop = require "hop"
local op = require "hop.op"
local records = require("hop.ops").records
local workload = require "bench.workload"

local verify = {}

--- Keeps tensors until its block ends, since one row may take gigabytes.
local function new_scope()
  local tensors = {}
  return setmetatable({}, {
    __call = function(_, ...)
      table.move({ ... }, 1, select("#", ...), #tensors + 1, tensors)
      return ...
    end,
    __close = function()
      for _, tensor in ipairs(tensors) do
        tensor:free()
      end
    end,
  })
end

local function takes_forward_results(case)
  return case.direction == "bwd" and (case.op == "amax" or case.op == "amin")
end

---@param load bench.Workload
---@return any[]
local function from_cpu_back_end(load, hold)
  local arguments = {}
  for i, argument in ipairs(load.arguments) do
    arguments[i] = hop.is_tensor(argument) and hold(argument:to "cpu") or argument
  end
  if takes_forward_results(load.case) then
    local options = { axes = load.case.axes, keepdims = true, count = true }
    arguments[3], arguments[4] = hold(hop[load.case.op](arguments[2], options))
  end
  return { hold(hop[load.name](table.unpack(arguments))) }
end

---@param load bench.Workload
---@return any[]
local function from_reference(load, hold)
  local case, record = load.case, records[load.case.op]
  local arguments = {}
  for i, argument in ipairs(load.arguments) do
    local is_float = hop.is_tensor(argument) and argument.dtype == case.dtype
    arguments[i] = is_float and hold(argument:to "float64") or argument
  end
  local options = op.with_defaults(record, table.remove(arguments))
  if case.direction == "fwd" then
    table.insert(arguments, options)
    return { hold(record.reference(table.unpack(arguments))) }
  end

  -- Of the forward's inputs, a linear op's backward uses only the shapes, indices and pads.
  local function blank(shape)
    return hold(hop.zeros(shape, { dtype = "float64", device = "cpu" }))
  end
  local inputs = { takes_forward_results(case) and arguments[2] or blank(case.shape), arguments[2] }
  if case.op == "matrix_set_diag" then
    inputs[2] = blank(workload.packed_shape(case))
  end
  return { hold(record.reference_backward(arguments[1], { inputs = inputs }, options)) }
end

local function compare(result, exact, dtype, hold)
  local shape, expected_shape = table.concat(result.shape, ", "), table.concat(exact.shape, ", ")
  if shape ~= expected_shape or result.dtype ~= dtype then
    error(("got %s [%s], expected %s [%s]"):format(result.dtype, shape, dtype, expected_shape), 0)
  end
  local actual, expected = hold(result:to "cpu"), hold(exact:to(dtype))
  local at = core.first_difference(actual, expected, 0, 0)
  if at then
    local got, wanted = hold(actual:flatten()):at(at), hold(expected:flatten()):at(at)
    error(("element %d is %.9g, expected %.9g"):format(at, got, wanted), 0)
  end
end

--- Raises unless the results agree with the op's float64 reference, if `against` is "reference",
--- or else with the CPU back end.
---@param load bench.Workload
---@param against "reference"|"cpu"
function verify.check(load, against)
  local hold <close> = new_scope()
  local results = { hold(table.unpack(load:results())) }
  local expected = (against == "reference" and from_reference or from_cpu_back_end)(load, hold)
  if #results ~= #expected then
    error(("got %d results, expected %d"):format(#results, #expected), 0)
  end
  for i, result in ipairs(results) do
    compare(result, expected[i], load.case.dtype, hold)
  end
end

return verify
