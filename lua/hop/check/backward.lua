-- Calls an op's backward in a trial, and finds what it should give.
local Operand = require "hop.check.operand"
local backward_op = require "hop.backward_op"
local dtypes = require "hop.check.dtypes"
local faults = require "hop.check.faults"
local narrow = require "hop.check.narrow"

local unpack = require("hop.values").unpack

local backward = {}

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

---@return hop.Saved
local function saved(inputs, outputs)
  return { inputs = inputs, output = outputs[1], outputs = outputs }
end

---Calls the backward between guards, and names its gradients.
---@param trial hop.Trial
---@param dy any an operand, or a list of them
---@param inputs any[]
---@param outputs any[]
---@param options table
---@return hop.Named[]
function backward.run(trial, dy, inputs, outputs, options)
  local f, arguments = trial.record.backward, { dy, saved(inputs, outputs), options }
  if options.out and not trial.record.user then
    f, arguments = backward_op(trial.record, unpack(arguments))
  end
  ---@cast f function
  return faults.watch(function()
    return name_gradients(trial, { f(unpack(arguments)) })
  end)
end

---The gradients that the backward itself gives for row-major tensors of its widest dtype.
---@param trial hop.Trial
---@param outputs? any[] to hand it, in place of the forward's in that dtype
local function in_widest_dtype(trial, dy, move, outputs)
  local record, widest = trial.record, dtypes.widest(trial.record)
  local device = record.user and trial.settings.device or "cpu"
  local twin, given = Operand.twin(move, widest, device), {}
  local inputs, options = trial:given(twin)
  for i, output in ipairs(outputs or trial:forward(inputs, options)) do
    given[i] = outputs
        and output:to(device):to(dtypes.FORMATS[output.dtype] and widest or output.dtype)
      or output
  end
  return backward.run(trial, Operand.map(dy, twin), inputs, given, options)
end

---@param trial hop.Trial
local function by_reference(trial, dy, twin)
  local record, outputs = trial.record, trial:reference(twin)
  local inputs, options = trial:given_to_reference(twin)
  local ran, gradients = pcall(function()
    return { record.reference_backward(Operand.map(dy, twin), saved(inputs, outputs), options) }
  end)
  if not ran then
    error("reference: " .. tostring(gradients), 0)
  end
  return name_gradients(trial, gradients)
end

---What the gradients should be. Without a `reference_backward`, they are what the backward itself
---gives in its widest dtype, which gradcheck holds to be the derivative.
---@param trial hop.Trial
---@param dy any an operand, or a list of them
---@param outputs any[] that the backward is given
---@return hop.Oracle
function backward.oracle(trial, dy, outputs)
  local record = trial.record
  local function differentiated(twin)
    return function()
      if record.reference_backward then
        return by_reference(trial, dy, twin)
      end
      local inputs, options = trial:given_to_reference(twin)
      return name_gradients(
        trial,
        narrow.differentiate(record, inputs, Operand.map(dy, twin), options)
      )
    end
  end
  local function in_own_dtype()
    return narrow.run(function()
      return trial:reference(Operand.narrow_twin)
    end) and narrow.run(differentiated(Operand.narrow_twin))
  end
  local function from_outputs(given)
    return function()
      return in_widest_dtype(trial, dy, nil, given)
    end
  end
  return {
    evaluate = function(move)
      return record.reference_backward and by_reference(trial, dy, Operand.twin(move))
        or in_widest_dtype(trial, dy, move)
    end,
    losses = {
      { differentiated(Operand.twin()), in_own_dtype },
      { from_outputs(nil), from_outputs(outputs) },
    },
    from_rounded_outputs = from_outputs(outputs),
  }
end

return backward
