-- A backward with no reference agrees with itself even in the elements that it never writes. But
-- those are NaN, which a gradient may be only at ties, at special values and on axes of length 1.
local Operand = require "hop.check.operand"
local array = require "hop.array"
local compare = require "hop.check.compare"
local dtypes = require "hop.check.dtypes"
local expect = require "hop.check.expect"
local hop = require "hop"
local narrow = require "hop.check.narrow"

---Whether no float input holds a value that the sample or a style has picked, or holds one twice.
---@param trial hop.Trial
local function is_generic(trial)
  local extreme, seen = trial.extreme, {}
  if trial.settings.layout ~= "contiguous" or trial.settings.values == "tied" then
    return false
  elseif extreme and not extreme.sizes then
    return false
  end
  local may_tie = extreme or dtypes.FORMATS[trial.settings.dtype].bits <= 16
  for _, operand in ipairs(trial.operands) do
    local is_input = dtypes.FORMATS[operand.dtype] and operand.name ~= "dy"
    if is_input and not operand.is_free then
      return false
    end
    for _, value in ipairs(is_input and may_tie and operand.guarded.values or {}) do
      if value ~= value or value == 0 or value == 1 or seen[value] then
        return false
      end
      seen[value] = true
    end
  end
  return true
end

---A negative number has a power only for a whole exponent, as every large float is.
---@param trial hop.Trial
local function is_defined_nearby(trial)
  local ran, results = pcall(
    trial.reference,
    trial,
    Operand.twin(function(value)
      return value * (1 + 1e-13)
    end)
  )
  return ran and compare.count_nan(results) == 0
end

---Whether there is a NaN among the gradients that hop finds for the reference.
---@param trial hop.Trial
---@param move? hop.Move changes dy
local function reference_gives_nan(trial, dy, move)
  local inputs, options = trial:given_to_reference()
  local weights = Operand.map(dy, Operand.twin(move))
  local ran, gradients = pcall(narrow.differentiate, trial.record, inputs, weights, options)
  for _, gradient in pairs(ran and gradients or {}) do
    if gradient and compare.count_nan(hop.is_tensor(gradient) and { gradient } or gradient) > 0 then
      return true
    end
  end
  return false
end

local function not_a_number()
  return 0 / 0
end

---One element has no spread, and the root of that has no gradient. The reference's own gradient
---shows it. One in plain Lua has none, which not even a NaN gets through, so for that a result of 0
---must serve as the sign.
---@param trial hop.Trial
---@param results hop.Expected[] of the forward
local function is_degenerate(trial, dy, results)
  if reference_gives_nan(trial, dy, not_a_number) then
    return reference_gives_nan(trial, dy)
  end
  for _, result in ipairs(results) do
    for _, value in ipairs(dtypes.FORMATS[result.dtype] and result.values or {}) do
      if value == 0 then
        return true
      end
    end
  end
  return false
end

---@param trial hop.Trial
---@param results hop.Expected[] of the forward
local function owes_numbers(trial, dy, results)
  return is_generic(trial)
    and expect.all_fit(results)
    and is_defined_nearby(trial)
    and not (trial.settings.values == "shortened" and is_degenerate(trial, dy, results))
end

---@param trial hop.Trial
---@param dy any the operands that the backward is given
---@param results hop.Expected[] of the forward
---@param gradients hop.Expected[] as the backward gives them in its widest dtype
---@return string? complaint, string? name of the gradient
return function(trial, dy, results, gradients)
  for _, gradient in ipairs(gradients) do
    for i, value in ipairs(gradient.values) do
      if value ~= value then
        local index = table.concat(array.index_of(i, gradient.shape), ", ")
        local complaint = ("element [%s] is nan, or was never written"):format(index)
        return owes_numbers(trial, dy, results) and complaint or nil, gradient.name
      end
    end
  end
  return nil
end
