-- Plays a tape backwards. It is one loop, so a long chain costs no stack.
local hop = require "hop"

---@class hop.Seed
---@field variable integer?
---@field dy hop.Tensor

---@param tape hop.Tape
---@param seeds hop.Seed[] the gradients of results
---@return fun(variable: integer): hop.Tensor? take gives the gradient of an argument, once
return function(tape, seeds)
  local sums, terms, narrow_dtypes = {}, {}, {}

  local function add(variable, gradient)
    if not gradient or not tape.versions[variable] then
      return
    end
    local sum = sums[variable]
    terms[variable] = (terms[variable] or 0) + 1
    if terms[variable] == 3 and sum.itemsize == 2 then -- a long sum in 16 bits would stall
      narrow_dtypes[variable], sum = sum.dtype, sum:to "float32"
    end
    sums[variable] = sum and hop.add(sum, gradient) or gradient
  end

  local function take(variable)
    local sum, dtype = sums[variable], narrow_dtypes[variable]
    sums[variable], terms[variable] = nil, nil
    return dtype and sum:to(dtype) or sum
  end

  local function is_wanted(source)
    if type(source) ~= "table" then
      return tape.versions[source] ~= nil
    end
    for _, variable in pairs(source) do
      if tape.versions[variable] then
        return true
      end
    end
    return false
  end

  ---@param step hop.Step
  local function undo(step, dy)
    local wanted = {}
    for i, source in pairs(step.sources) do
      wanted[i] = is_wanted(source) or nil
    end
    local gradients = step:backward(dy, wanted)
    for i = 1, #step.record.inputs do
      local source, gradient = step.sources[i], gradients[i]
      if type(source) ~= "table" then
        add(source, gradient)
      elseif gradient then
        for j = 1, #step.inputs[i] do
          add(source[j], gradient[j])
        end
      end
    end
  end

  for _, seed in ipairs(seeds) do
    add(seed.variable, seed.dy)
  end
  for i = #tape.steps, 1, -1 do
    local dy = tape.steps[i]:gather_dy(take)
    if dy then
      undo(tape.steps[i], dy)
    end
  end
  return take
end
