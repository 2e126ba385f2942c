-- Checks a hand-written backward against central differences.
--
--   hopsh scripts/examples/gradient_check.lua
local hop = require "hop"

local function softplus_with(backward)
  return hop.op({
    name = "softplus",
    inputs = { "x" },
    options = { beta = 1 },
    forward = function(x, o)
      return hop.log(hop.exp(x * o.beta) + 1) / o.beta
    end,
    backward = backward,
  })
end

local right = softplus_with(function(dy, saved, o)
  return dy * hop.sigmoid(saved.inputs[1] * o.beta)
end)

local wrong = softplus_with(function(dy, saved)
  return dy * hop.sigmoid(saved.inputs[1]) -- forgets beta
end)

-- The list holds f's arguments. Float tensors are differentiated; the rest go to f as they are.
local inputs = { hop.randn({ 3, 4 }), { beta = 2 } }
print("right: " .. tostring(assert(hop.gradcheck(right, inputs, { order = 2 }))))

-- A large input is checked along random directions, in a few calls.
print("large: " .. tostring(assert(hop.gradcheck(right, { hop.randn({ 200, 300 }) }))))

local passed, message = hop.gradcheck(wrong, inputs)
print("wrong: " .. tostring(passed) .. "\n  " .. message)

-- At a tie amax has no derivative, so there is nothing to compare its backward with.
passed, message = hop.gradcheck(hop.amax, { hop.tensor({ 1, 7, 7 }) })
print("tie: " .. tostring(passed) .. "\n  " .. message)
