-- Checks every element of a workload's results, at its full size.
local calls = require "hop.bench.calls"
local check = require "hop.check"
local conventions = require "hop.bench.conventions"
local core = require "hop.core"
local dtypes = require "hop.check.dtypes"
local hop = require "hop"
local op = require "hop.op"
local tolerance = require "hop.check.tolerance"
local values = require "hop.values"
local workload = require "hop.bench.workload"

local verify = {}

---The most elements that a reference is given, unless told otherwise. In Lua each takes 16 bytes.
verify.REFERENCE_LIMIT = 20000000

local STEP = 1e-6 -- of a finite difference
local LEAST_SLACK = 1e-4 -- of a sum of finite differences

local function fail(format, ...)
  error(format:format(...), 0)
end

---Copies to the CPU, with the floats widened if they are for a reference.
---@param load hop.Workload
local function on_cpu(load, value, widened)
  return calls.map(value, function(tensor)
    local dtype = widened and not load.own_dtype[tensor] and "float64" or tensor.dtype
    if load.blank[tensor] then
      return hop.zeros({}, { dtype = dtype, device = "cpu" }):expand(tensor.shape)
    end
    return tensor:to("cpu"):to(dtype)
  end)
end

---A backward is given the results of the same forward, so that a wrong one cannot excuse it.
---@param load hop.Workload
---@param widened boolean whether to ask the references, and not the CPU back end
---@return any[]
local function expect(load, widened)
  local record, given = load.case.record, on_cpu(load, load.inputs, widened)
  local forward = widened and record.reference or record.forward
  local options = widened and op.with_defaults(record, load.options) or load.options
  if load.case.direction == "fwd" then
    return calls.apply(forward, given, options)
  end
  local outputs = load.blank[load.outputs[1]] and on_cpu(load, load.outputs, widened)
    or calls.apply(forward, given, calls.saving(record, options))
  local backward = widened and record.reference_backward or record.backward
  ---@cast backward function
  return { backward(on_cpu(load, load.dy, widened), calls.saved(given, outputs), options) }
end

local function finite(tensor)
  return hop.where(hop.lt(hop.abs(tensor), math.huge), tensor, 0)
end

local function sum_of_squares(tensor)
  local wide = finite(tensor:to "float64")
  return hop.sum(wide * wide):item()
end

local function typical_size(tensor)
  local flat = tensor:flatten()
  local some = flat:slice(0, 0, flat:numel(), 2 * math.floor(flat:numel() / 2048) + 1)
  return tolerance.typical_size(some:to("cpu"):to("float64"):totable())
end

---@param load hop.Workload
---@param sides integer 2 if `expected` too was computed in its dtype, and may err the other way
---@return number rtol, number atol
local function allowance(load, expected, sides)
  local record, backward = load.case.record, load.case.direction == "bwd"
  local rtol, scaled = check.tolerance(record, expected.dtype, backward)
  if rtol == 0 or conventions(record).exact then
    return 0, 0
  end
  local size = 2 ^ dtypes.FORMATS[expected.dtype].least + (scaled and typical_size(expected) or 0)
  -- A slope such as 1 - y * y cancels, and keeps the whole of y's rounding.
  local of_output = scaled and backward and math.min(typical_size(load.outputs[1]), 1) / 2 or 0
  return sides * rtol, sides * rtol * (size + of_output)
end

local function need_like(result, shape, dtype)
  local got, wanted = values.spell_shape(result.shape), values.spell_shape(shape)
  if got ~= wanted or result.dtype ~= dtype then
    fail("got %s %s, expected %s %s", result.dtype, got, dtype, wanted)
  end
end

local function compare(load, result, exact, dtype, sides)
  need_like(result, exact.shape, dtype)
  if dtype == "uint8" and exact.dtype == "float64" then -- it wraps around, and a reference does not
    local positive = exact + 2 ^ 32
    exact = positive - (positive / 256):to "int64" * 256
  end
  local actual, expected = result:to "cpu", exact:to("cpu"):to(dtype)
  local at = core.first_difference(actual, expected, allowance(load, expected, sides))
  if at then
    local got, wanted = actual:flatten():to "float64", expected:flatten():to "float64"
    fail("element %d is %.9g, expected %.9g", at, got:at(at), wanted:at(at))
  end
end

local function compare_all(load, results, against)
  local case, expected = load.case, expect(load, against == "reference")
  local stated = case.direction == "fwd" and case.record.result_dtypes
  local result_dtypes = stated
      and { stated(case.dtype, load.inputs, op.with_defaults(case.record, load.options)) }
    or {}
  results, expected = calls.tensors(results), calls.tensors(expected)
  if #results ~= #expected then
    fail("got %d results, expected %d", #results, #expected)
  end
  for i, result in ipairs(results) do
    -- A user's record need not say which results are masks or positions.
    local is_free = case.record.user
      and not (stated or result.dtype:find "float" and case.dtype:find "float")
    local dtype = result_dtypes[i] or is_free and result.dtype or case.dtype
    compare(load, result, expected[i], dtype, against == "cpu" and 2 or 1)
  end
end

---For a backward that has no reference: its slope along a random direction, against differences of
---the forward's reference. Where the two sides of a kink disagree, that much more is allowed.
---@param load hop.Workload
local function compare_slopes(load, gradients)
  local record, given = load.case.record, on_cpu(load, load.inputs, true)
  local directions, slope, spread = {}, 0, 0
  for i, input in ipairs(given) do
    local own, float = calls.tensors(gradients[i]), calls.tensors(load.inputs[i])
    for j, x in ipairs(calls.tensors(input)) do
      if own[j] and values.is_float(float[j]) then
        directions[x] = hop.randn(x.shape, { dtype = "float64", device = "cpu" })
        local gradient = on_cpu(load, own[j], true)
        if own[j].dtype == "float16" then -- a right gradient may overflow it
          local overflows = gradient:abs():eq(math.huge)
          gradient, directions[x] = overflows:where(0, gradient), overflows:where(0, directions[x])
        end
        local terms = gradient * directions[x]
        slope, spread = slope + hop.sum(terms):item(), spread + sum_of_squares(terms)
      end
    end
  end
  local function stepped(step)
    local moved = calls.map(given, function(x)
      return directions[x] and x + directions[x] * step or x
    end)
    return calls.apply(record.reference, moved, op.with_defaults(record, load.options))
  end
  local before, at, after = stepped(-STEP), stepped(0), stepped(STEP)
  local dys, expected, kinks = calls.tensors(on_cpu(load, load.dy, true)), 0, 0
  for i, output in ipairs(load.outputs) do
    local weights = values.is_float(output) and table.remove(dys, 1) / STEP
    if weights then
      expected = expected + hop.sum(finite(weights * (after[i] - before[i]))):item() / 2
      kinks = kinks + sum_of_squares(weights * (after[i] - at[i] * 2 + before[i]))
    end
  end
  local slack = math.max(check.tolerance(record, load.case.dtype, true), LEAST_SLACK)
  local is_close = math.abs(slope - expected) <= slack * math.sqrt(spread) + 4 * math.sqrt(kinks)
  if not is_close then
    fail("its slope in a random direction is %.6g, the reference's %.6g", slope, expected)
  end
end

---What a case can be verified against, if anything.
---@param case hop.Case
---@param device string
---@param limit number the most elements that a reference is given
---@return "cpu"|"reference"|nil
function verify.judge(case, device, limit)
  if device ~= "cpu" and not case.record.user then
    return "cpu"
  end
  return case.record.reference and workload.elements(case, device, limit) <= limit and "reference"
    or nil
end

---Raises unless the results agree with the op's float64 reference, or with the CPU back end.
---@param load hop.Workload
---@param against "reference"|"cpu"
function verify.check(load, against)
  local case, results = load.case, load:results()
  if #calls.tensors(results) == 0 then
    fail "it returns no tensor"
  elseif
    against == "reference"
    and case.direction == "bwd"
    and not case.record.reference_backward
  then
    compare_slopes(load, results)
  else
    compare_all(load, results, against)
  end
end

return verify
