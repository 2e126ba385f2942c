-- Runs one direction of an op in a trial, and raises if it does anything but what it should.
local Guarded = require "hop.check.guarded"
local Operand = require "hop.check.operand"
local array = require "hop.array"
local backward = require "hop.check.backward"
local compare = require "hop.check.compare"
local draw = require "hop.check.draw"
local dtypes = require "hop.check.dtypes"
local expect = require "hop.check.expect"
local hop = require "hop"
local narrow = require "hop.check.narrow"
local op = require "hop.op"
local stray_nan = require "hop.check.stray_nan"
local tolerance = require "hop.check.tolerance"

local verify = {}

local function fail_if(difference, what)
  if difference then
    error(what .. ": " .. difference, 0)
  end
end

local function name_results(results)
  local named = {}
  for i, result in ipairs(results) do
    named[i] = { name = "result " .. i, tensor = result }
  end
  return named
end

---@param trial hop.Trial
local function need_unchanged(trial)
  for _, operand in ipairs(trial.operands) do
    fail_if(operand.guarded:change(), operand.name)
  end
end

---Runs `call`, which names its results, and checks all that it may touch.
---@param trial hop.Trial
---@param expected hop.Expected[]
---@param call fun(inputs: any[], options: table): hop.Named[]
---@return string? why nothing could be compared
local function run(trial, expected, call)
  local inputs, options = trial:given()
  local destinations, views = {}, {}
  if trial.settings.out then
    for i, result in ipairs(expected) do
      destinations[i] =
        Guarded.new(nil, result.shape, trial:placement(result.dtype, trial.settings.out, true))
      views[i] = destinations[i].view
    end
    options.out = #views == 1 and views[1] or views
  end
  local results = call(inputs, options)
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
  return expect.is_void(expected) and expect.UNDEFINED or nil
end

local function is_whole(tensor)
  for _, value in ipairs(compare.read(tensor)) do
    if value % 1 > 0 and value < math.huge and value > -math.huge then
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
  local inputs, options = trial:given()
  if record.result_dtypes then
    found = { record.result_dtypes(dtype, inputs, op.with_defaults(record, options)) }
  elseif record.user then
    for i, result in ipairs(trial:forward(inputs, options)) do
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
  local function evaluate(move)
    return name_results(trial:reference(move and Operand.twin(move)))
  end
  local function in_own_dtype()
    return narrow.run(function()
      return name_results(trial:reference(Operand.narrow_twin))
    end)
  end
  local oracle = { evaluate = evaluate, losses = { { evaluate, in_own_dtype } } }
  return expect.results(trial, "forward", oracle, result_dtypes(trial))
end

---@param trial hop.Trial
---@return string? why it was left out
function verify.forward(trial)
  local expected = expect_results(trial)
  return run(trial, expected, function(inputs, options)
    return name_results(trial:forward(inputs, options))
  end)
end

-- A backward is given the reference's results, so that a wrong forward cannot excuse it. But one
-- held to an estimate may look for its forward's very bits among its inputs, and is given those.
---@param trial hop.Trial
---@return string? why it was left out
function verify.backward(trial)
  local record = trial.record
  local results, outputs, dy, floats = expect_results(trial), {}, {}, {}
  local own = tolerance.rule(record, "backward") == "estimated" and trial:forward()
  for i, result in ipairs(results) do
    local elements = not own and dtypes.convert_all(result.values, result.dtype) or nil
    outputs[i] = own and own[i]
      or Operand.view(trial:place("output " .. i, elements, result.shape, result.dtype, true))
    dy[i] = false
    if dtypes.FORMATS[result.dtype] then
      local described = array.append({}, result.shape) --[[@as hop.SampleTensor]]
      described.dtype = result.dtype ~= trial.settings.dtype and result.dtype or nil
      dy[i] = draw.operand(trial, "dy", described, "backward")
      floats[#floats + 1] = dy[i]
    end
  end
  if #floats == 0 then
    return
  end
  dy = #floats == 1 and floats[1] or dy
  local oracle = backward.oracle(trial, dy, outputs)
  local expected = expect.results(trial, "backward", oracle)
  if trial.extreme then
    expect.follow_forward(expected, results, oracle)
  end
  if record.user and not record.reference_backward then
    fail_if(stray_nan(trial, dy, results, expected))
  end
  return run(trial, expected, function(inputs, options)
    return backward.run(trial, Operand.map(dy, Operand.view), inputs, outputs, options)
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
