-- hop's side of cpu.py. Each line of input is a case, as a Lua table. The answer is a line with the
-- best time in seconds, and then evenly spaced elements of each result.
package.path = arg[0]:gsub("bench/cpu.lua$", "?.lua;") .. package.path
local array = require "hop.array"
local core = require "hop.core"
local family = require "bench.family"
local hop = require "hop"

local now = hop.threads() == 1 and os.clock or core.now

local function tensor_of(input)
  local values, count = hop.load(input.file):to(input.dtype), array.count(input.shape)
  return values:tile({ count // values:numel() + 1 })[":" .. count]:reshape(input.shape)
end

---Gives a function that runs the case and lists its results.
local function bind(case)
  local op, inputs = family.call(case.op, case.options), {}
  for i, input in ipairs(case.inputs) do
    inputs[i] = tensor_of(input)
  end
  local function call(...)
    local arguments = { ... }
    table.move(inputs, #arguments + 1, #inputs, #arguments + 1, arguments)
    local result, indices = op(table.unpack(arguments))
    if indices and not case.dy then
      indices:free() -- or each call would pay for new pages
    end
    return result
  end
  if not case.dy then
    return function()
      return { call() }
    end
  end
  local _, back = hop.vjp(call, table.unpack(inputs, 1, case.variables))
  local dy = tensor_of(case.dy)
  return function()
    return { back(dy) }
  end
end

for line in io.lines() do
  local case = assert(load("return " .. line))()
  local run, best, answer = bind(case), math.huge, {}
  for _, result in ipairs(run()) do
    local step = result:numel() // case.samples + 1
    array.append(answer, result:reshape({ -1 })["::" .. step]:to("float64"):totable())
    result:free()
  end
  for _ = 1, case.calls do
    local start = now()
    for _, result in ipairs(run()) do
      result:free()
    end
    best = math.min(best, now() - start)
  end
  print(best, table.concat(answer, " "))
  io.flush()
  collectgarbage()
end
