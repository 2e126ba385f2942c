-- Runs one direction of an op in a trial, and raises if it does anything but what it should.
local Guarded = require "hop.check.guarded"
local Trial = require "hop.check.trial"
local array = require "hop.array"
local compare = require "hop.check.compare"
local dtypes = require "hop.check.dtypes"
local hop = require "hop"
local merged = require("hop.values").merged
local op = require "hop.op"
local tolerance = require "hop.check.tolerance"

local verify = {}

local function fail_if(difference, what)
  if difference then
    error(what .. ": " .. difference, 0)
  end
end

---One result or gradient, and where it belongs.
---@alias hop.Named { name: string, tensor: any, dtype: string? }

---@param trial hop.Trial
---@param direction "forward"|"backward"
---@param oracle fun(move?: function): hop.Named[]
---@param dtype_of? fun(position: integer): string where the oracle does not say
---@return hop.Expected[]
local function expect(trial, direction, oracle, dtype_of)
  local record, expected, terms = trial.record, {}, 1
  local rule, of_floats = tolerance.rule(record, direction), dtypes.FORMATS[trial.settings.dtype]
  for _, operand in ipairs(trial.operands) do
    terms = math.max(terms, array.count(operand.shape))
  end
  for i, named in ipairs(oracle()) do
    local dtype, exact, allows =
      dtype_of and dtype_of(i) or named.dtype, compare.read(named.tensor), nil
    ---@cast dtype string
    if (record.wraps or record.user and not of_floats) and dtypes.RANGES[dtype] then
      for j, value in ipairs(exact) do
        exact[j] = dtypes.wrap(value, dtype)
      end
    end
    if rule == "estimated" then
      -- hop.tensor makes float32 unless told otherwise, so a reference may well give that.
      local is_coarse = dtype == "float64"
        and named.tensor.dtype == "float32"
        and direction == "forward"
      allows = tolerance.estimated(exact, is_coarse and "float32" or dtype, {
        dtype = of_floats and trial.settings.dtype or "float32",
        terms = terms,
        evaluate = function(move)
          return compare.read(oracle(move)[i].tensor)
        end,
      })
    elseif type(rule) == "number" and rule > 0 and dtypes.FORMATS[dtype] then
      allows = tolerance.in_ulps(exact, dtype, rule)
    end
    expected[i] = {
      name = named.name,
      values = exact,
      shape = named.tensor.shape,
      dtype = dtype,
      device = trial.settings.device,
      rounded = rule ~= "exact",
      allows = allows,
    }
  end
  return expected
end

local function name_results(results)
  local named = {}
  for i, result in ipairs(results) do
    named[i] = { name = "result " .. i, tensor = result }
  end
  return named
end

---The gradients that a backward returned, without the gaps, and with those of a list spread out.
---@param trial hop.Trial
---@return hop.Named[]
local function name_gradients(trial, gradients)
  local named = {}
  for i, name in ipairs(trial.record.inputs) do
    local is_list = trial.record.lists and trial.record.lists[name]
    local operands = is_list and trial.arguments[i] or { trial.arguments[i] }
    for j, operand in ipairs(gradients[i] and operands or {}) do
      local gradient = is_list and gradients[i][j] or not is_list and gradients[i]
      if gradient and type(operand) == "table" and dtypes.FORMATS[operand.dtype] then
        named[#named + 1] =
          { name = "gradient of " .. operand.name, tensor = gradient, dtype = operand.dtype }
      end
    end
  end
  return named
end

---@param trial hop.Trial
local function need_unchanged(trial)
  for _, operand in ipairs(trial.operands) do
    fail_if(operand.guarded:change(), operand.name)
  end
end

---Runs `call`, which takes the options and names its results, and checks all that it may touch.
---@param trial hop.Trial
---@param expected hop.Expected[]
---@param call fun(options: table): hop.Named[]
local function run(trial, expected, call)
  local options, destinations, views = merged(trial.options), {}, {}
  if trial.settings.out then
    for i, result in ipairs(expected) do
      destinations[i] =
        Guarded.new(nil, result.shape, trial:placement(result.dtype, trial.settings.out, true))
      views[i] = destinations[i].view
    end
    options.out = #views == 1 and views[1] or views
  end
  local results = call(options)
  fail_if(#results ~= #expected and ("got %d, expected %d"):format(#results, #expected), "results")
  for i, result in ipairs(results) do
    local name = expected[i].name
    fail_if(not hop.is_tensor(result.tensor) and "is not a tensor", name)
    fail_if(result.name ~= name and "is missing", name)
    if destinations[i] then
      fail_if(result.tensor ~= views[i] and "is not the tensor given as out", name)
      fail_if(destinations[i]:difference(expected[i]), "out " .. i)
    else
      fail_if(compare.difference(result.tensor, expected[i]), name)
    end
  end
  need_unchanged(trial)
end

local function is_whole(tensor)
  for _, value in ipairs(compare.read(tensor)) do
    if value % 1 ~= 0 then
      return false
    end
  end
  return true
end

---The results' dtypes, by position. Unless its record says otherwise, a user's op may make
---integers of floats where the reference's values are whole, and anything of integers.
---@param trial hop.Trial
---@return fun(position: integer): string
local function result_dtypes(trial)
  local record, dtype, found = trial.record, trial.settings.dtype, {}
  local inputs = Trial.map(trial.arguments, Trial.view)
  if record.result_dtypes then
    found = { record.result_dtypes(dtype, inputs, op.with_defaults(record, trial.options)) }
  elseif record.user then
    for i, result in ipairs(trial:forward(inputs)) do
      fail_if(not hop.is_tensor(result) and "is not a tensor", "result " .. i)
      local is_open = not dtypes.FORMATS[dtype]
        or not dtypes.FORMATS[result.dtype] and is_whole(trial:reference()[i] or result)
      found[i] = is_open and result.dtype or nil
    end
  end
  return function(position)
    return found[position] or dtype
  end
end

---@param trial hop.Trial
local function expect_results(trial)
  return expect(trial, "forward", function(move)
    return name_results(trial:reference(move))
  end, result_dtypes(trial))
end

---@param trial hop.Trial
function verify.forward(trial)
  run(trial, expect_results(trial), function(options)
    return name_results(trial:forward(nil, options))
  end)
end

---@return hop.Saved
local function saved(inputs, outputs)
  return { inputs = inputs, output = outputs[1], outputs = outputs }
end

---@param trial hop.Trial
---@return hop.Named[]
local function backward(trial, dy, call, options)
  return Trial.watch(function()
    return name_gradients(trial, { trial.record.backward(dy, call, options) })
  end)
end

---What the gradients should be. Without a `reference_backward`, they are what the backward itself
---gives for row-major tensors of its widest dtype, which gradcheck holds to be the derivative.
---@param trial hop.Trial
local function gradient_oracle(trial, dy)
  local record, widest = trial.record, nil
  for _, dtype in ipairs(record.dtypes or dtypes.FLOATS) do
    local format = dtypes.FORMATS[dtype]
    widest = format and (not widest or format.bits > dtypes.FORMATS[widest].bits) and dtype
      or widest
  end
  return function(move)
    if record.reference_backward then
      local twin, outputs = Trial.twin(move), trial:reference(move)
      local call = saved(Trial.map(trial.arguments, twin), outputs)
      local options = op.with_defaults(record, trial.options)
      return name_gradients(
        trial,
        { record.reference_backward(Trial.map(dy, twin), call, options) }
      )
    end
    local twin = Trial.twin(move, widest, record.user and trial.settings.device or "cpu")
    local inputs = Trial.map(trial.arguments, twin)
    return backward(trial, Trial.map(dy, twin), saved(inputs, trial:forward(inputs)), trial.options)
  end
end

---A backward agrees with itself even in the elements that it never writes, but those are NaN. Only
---at ties and at special values, which random wide floats do not hit, may a gradient be so.
---@param trial hop.Trial
---@param expected hop.Expected[]
local function need_numbers(trial, expected)
  local is_wide = dtypes.FORMATS[trial.settings.dtype].bits > 16
  local is_generic = trial.settings.layout == "contiguous" and trial.settings.values ~= "tied"
  for _, gradient in ipairs(is_wide and is_generic and trial:is_free() and expected or {}) do
    for i, value in ipairs(gradient.values) do
      if value ~= value and Trial.has_no_nan(trial:reference()) then
        local index = table.concat(compare.index_of(i, gradient.shape), ", ")
        fail_if(("element [%s] is nan, or was never written"):format(index), gradient.name)
      end
    end
  end
end

-- A backward is given the reference's results, so that a wrong forward cannot excuse it. But one
-- held to an estimate may look for its forward's very bits among its inputs, and is given those.
---@param trial hop.Trial
function verify.backward(trial)
  local record, inputs = trial.record, Trial.map(trial.arguments, Trial.view)
  local results, outputs, dy, floats = expect_results(trial), {}, {}, {}
  local own = tolerance.rule(record, "backward") == "estimated" and trial:forward(inputs)
  for i, result in ipairs(results) do
    local elements = not own and dtypes.convert_all(result.values, result.dtype)
    outputs[i] = own and own[i]
      or Trial.view(trial:place("output " .. i, elements, result.shape, result.dtype, true))
    dy[i] = false
    if dtypes.FORMATS[result.dtype] then
      local described = array.append({}, result.shape) --[[@as hop.SampleTensor]]
      described.dtype = result.dtype ~= trial.settings.dtype and result.dtype or nil
      dy[i] = trial:draw("dy", described, "backward")
      floats[#floats + 1] = dy[i]
    end
  end
  if #floats == 0 then
    return
  end
  dy = #floats == 1 and floats[1] or dy
  local expected = expect(trial, "backward", gradient_oracle(trial, dy))
  if record.user and not record.reference_backward then
    need_numbers(trial, expected)
  end
  run(trial, expected, function(options)
    return backward(trial, Trial.map(dy, Trial.view), saved(inputs, outputs), options)
  end)
end

---@param trial hop.Trial
function verify.refusal(trial)
  local wanted = trial.options.message
  trial.options.message = nil
  local accepted, message = pcall(function()
    trial:forward()
    hop.sync() -- a GPU reports a bad index only at a wait
  end)
  fail_if(accepted and "the op accepted the call", "refusal")
  message = tostring(message)
  if wanted and not message:find(wanted, 1, true) then
    fail_if(("%q does not mention %q"):format(message, wanted), "refusal")
  end
  need_unchanged(trial)
end

return verify
