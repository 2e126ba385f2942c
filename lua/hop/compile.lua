-- hop.compile and hop.explain: a function is traced once for each signature, fused and replayed.
local core = require "hop.core"
local op = require "hop.op"
local signature = require "hop.signature"
local values = require "hop.values"

local programs, is_tensor = core.programs, core.functions.is_tensor
local pack, unpack = values.pack, values.unpack

-- This is no part of the contract, and is here for benchmarks to vary.
local compile = { fewest_launches_for_a_graph = 4 }

local MOST_SIGNATURES = 64 -- that one compiled function keeps
local OWN_SOURCES = debug.getinfo(1, "S").source:match "^(.*)compile%.lua$"

---@class hop.Compiled
---@field program userdata
---@field results? table what f returned, unless that is a row of different tensors
---@field places table<any, integer> of each traced tensor among the program's results
---@field used integer when it was last called

---@param f function
---@param tensors hop.Tensor[] of the arguments, in the order in which the program takes them
---@return hop.Compiled
local function trace(f, tensors, ...)
  local arguments, entry = pack(...), { places = {}, used = 0 }
  entry.program = programs.record(function()
    local placeholders, count = {}, 0
    for _, tensor in ipairs(tensors) do
      placeholders[tensor] = programs.add_argument(tensor)
    end
    arguments = signature.replace(arguments, function(tensor)
      return placeholders[tensor]
    end)
    entry.results = signature.replace(pack(f(unpack(arguments, 1, arguments.n))), function(tensor)
      programs.add_result(tensor)
      count = count + 1
      entry.places[tensor] = count
      return tensor
    end)
  end, OWN_SOURCES)
  for i = 1, entry.results.n do
    if not is_tensor(entry.results[i]) or entry.places[entry.results[i]] ~= i then
      return entry
    end
  end
  entry.results, entry.places = nil, {}
  return entry
end

---@param entry hop.Compiled
---@param tensors hop.Tensor[]
local function replay(entry, tensors)
  if not entry.results then
    return programs.run(entry.program, tensors)
  end
  local made = { programs.run(entry.program, tensors) }
  local results = signature.replace(entry.results, function(tensor)
    return made[entry.places[tensor]]
  end)
  return unpack(results, 1, results.n)
end

---@param entries table<string, hop.Compiled>
local function make_room(entries)
  local count, oldest = 0, nil
  for key, entry in pairs(entries) do
    count = count + 1
    oldest = oldest and entries[oldest].used < entry.used and oldest or key
  end
  if oldest and count >= MOST_SIGNATURES then
    programs.free(entries[oldest].program)
    entries[oldest] = nil
  end
end

---@generic F: function
---@param f F
---@return F
function compile.compile(f, surplus)
  values.need_function("compile", f)
  if surplus ~= nil then
    values.refuse("compile", "takes at most 1 argument, got %s too", values.describe(surplus))
  end
  local entries, calls = {}, 0
  local function compiled(...)
    -- An outer trace or tape must see the ops themselves.
    if programs.is_tracing() or op.differentiating() then
      return f(...)
    end
    local key, tensors = signature.of(...)
    local entry = entries[key]
    if not entry then
      entry = trace(f, tensors, ...)
      programs.build(entry.program, compile.fewest_launches_for_a_graph)
      make_room(entries)
      entries[key] = entry
    end
    calls = calls + 1
    entry.used = calls
    return replay(entry, tensors)
  end
  return compiled
end

---Prints the kernels that a compiled `f` would run for these arguments, and runs none of them.
---@param f function
function compile.explain(f, ...)
  values.need_function("explain", f)
  local _, tensors = signature.of(...)
  local program = trace(f, tensors, ...).program
  local text = programs.describe(program)
  programs.free(program)
  print(text)
end

return compile
