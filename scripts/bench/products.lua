-- hop's side of products.py. For each line with a case, it writes one with figures, in JSON: the
-- digests of its results or, if the argument is "time", its times.
local hop = require "hop"
local json = require "dkjson"

local ROUNDS = 5

local function pattern(shape, seed)
  local place = hop.arange(require("hop.array").count(shape))
  return (place * (place + seed) % 100003 % 5 - 2):reshape(shape)
end

local function call_of(case)
  local function tensor(shape, seed)
    local made = pattern(shape, seed):to(case.dtype)
    if case.channels_last then
      return made:permute({ 0, 2, 3, 1 }):contiguous():permute({ 0, 3, 1, 2 })
    end
    return made
  end
  local function op(a, b, bias)
    if case.op == "matmul" then
      return hop.matmul(a, b)
    end
    return hop[case.op](a, b, bias, case.options)
  end

  local inputs = {}
  for i, shape in ipairs(case.shapes) do
    inputs[i] = tensor(shape, i)
  end
  if not case.backward then
    return function()
      return op(inputs[1], inputs[2], inputs[3])
    end, inputs
  end
  local y, pullback = hop.vjp(op, inputs[1], inputs[2])
  local dy = tensor(y.shape, 7)
  return function()
    return pullback(dy)
  end, inputs
end

local function digests(call)
  local figures = {}
  for i, result in ipairs({ call() }) do
    figures["digest" .. i - 1] = (result:to "float64" * pattern(result.shape, 11)):sum():item()
  end
  return figures
end

local function times(call, floor)
  local o = { rounds = ROUNDS }
  return { us = hop.bench(call, o).device_us, floor_us = floor and hop.bench(floor, o).device_us }
end

for line in io.lines() do
  local case = json.decode(line)
  local call, inputs = call_of(case)
  local function sum()
    return inputs[2]:sum()
  end
  local floor = case.group == "vector" and sum or nil
  if floor then
    floor() -- so that its kernel is compiled along with the others
  end
  print(json.encode(arg[1] == "time" and times(call, floor) or digests(call)))
  collectgarbage()
end
