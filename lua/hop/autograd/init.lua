-- Reverse-mode differentiation: hop.vjp, and what is built on it.
local Step = require "hop.autograd.step"
local core = require "hop.core"
local entry = require("hop.op").entry
local play_back = require "hop.autograd.playback"
local tape = require "hop.autograd.tape"
local tree = require "hop.autograd.tree"
local values = require "hop.values"
local watch_copies = require "hop.autograd.write_back"

local describe, pack, refuse, unpack = values.describe, values.pack, values.refuse, values.unpack
local is_tensor = core.functions.is_tensor

local autograd = {}

local function repeats_elements(t)
  local shape = t.shape
  for axis, stride in ipairs(t.strides) do
    if stride == 0 and shape[axis] > 1 then
      return true
    end
  end
  return false
end

---A backward may pass dy on, or a view of it. The caller must be able to write to each gradient
---without changing any other tensor.
---@param gradient hop.Tensor
---@param taken table<any, true> storages
local function own(gradient, taken)
  local _, storage = core.storage_version(gradient)
  if taken[storage] or repeats_elements(gradient) then
    return gradient:clone()
  end
  taken[storage] = true
  return gradient
end

---Calls `f`, and records how its results depend on `arguments`.
---@param caller string
---@param arguments { n: integer, [integer]: any }
---@param leaves hop.Leaf[] the arguments' float tensors
---@return { n: integer, [integer]: any } results, fun(seeds: hop.Seed[]): ... pull
local function differentiate(caller, f, arguments, leaves)
  local tensors, outlines, blanks = {}, {}, {}
  for i, leaf in ipairs(leaves) do
    tensors[i], outlines[i], blanks[i] = leaf.tensor, Step.outline(leaf.tensor), false
  end
  local nest, count = tree.replace(arguments, leaves, blanks, true), arguments.n
  local recorded, variables, results = tape.record(tensors, function(handles)
    local copies, original_of = {}, {}
    local tracked = tree.replace(arguments, leaves, handles, false, function(copy, original)
      copies[#copies + 1], original_of[copy] = copy, original
    end)
    for i, handle in ipairs(handles) do
      original_of[handle] = tensors[i]
    end
    local write_back = watch_copies(caller, copies, original_of)
    local returned = pack(f(unpack(tracked, 1, count)))
    write_back()
    return returned
  end)
  if not is_tensor(results[1]) and type(results[1]) ~= "table" then
    refuse(caller, "f must return a tensor, got %s", describe(results[1]))
  end
  for i = 1, count do
    nest[i] = nest[i] or false
  end
  for _, leaf in ipairs(leaves) do
    leaf.tensor = nil -- the pullback holds only what a backward needs
  end

  return results,
    function(seeds)
      local take, gradients, taken = play_back(recorded, seeds), {}, {}
      for _, seed in ipairs(seeds) do
        taken[select(2, core.storage_version(seed.dy))] = true
      end
      for i, variable in ipairs(variables) do
        local gradient = take(variable)
        gradients[i] = gradient and own(gradient, taken) or Step.zeros(outlines[i])
      end
      return unpack(tree.replace(nest, leaves, gradients, true), 1, count)
    end
end

---Pairs each gradient given to a pullback with its result.
---@param outputs { variable: integer?, outline: hop.Outline, leaf: hop.Leaf }[]
---@param position_of fun(like: hop.Leaf): integer?
---@return hop.Seed[]
local function read_seeds(outputs, position_of, result_count, ...)
  local given, seeds = pack(...), {}
  for i = 1, given.n do
    if given[i] and i > result_count then
      refuse("pullback", "takes a dy for each result of f, %d, got %d", result_count, i)
    elseif given[i] and not is_tensor(given[i]) and type(given[i]) ~= "table" then
      refuse("pullback", "dy %d must be a tensor, got %s", i, describe(given[i]))
    end
  end
  for i, leaf in ipairs(tree.leaves("pullback", given, "dy")) do
    local output = outputs[position_of(leaf)]
    if not output then
      refuse("pullback", "f has no float result in the place of %s", leaf.name)
    end
    seeds[i] = { variable = output.variable, dy = leaf.tensor }
  end
  for _, output in ipairs(outputs) do
    local dy = tree.find(given, output.leaf)
    if dy or #seeds == 0 then
      values.need_like("pullback", output.leaf.name:gsub("^result", "dy"), dy, output.outline)
    end
  end
  return seeds
end

---@param f function
---@return any y, fun(...): ... pullback, any ... the further results of `f`
function autograd.vjp(f, ...)
  values.need_function("vjp", f)
  local arguments = pack(...)
  local results, pull =
    differentiate("vjp", f, arguments, tree.leaves("vjp", arguments, "argument"))
  local outputs, count = {}, results.n
  local leaves = tree.leaves("vjp", results, "result")
  for i, leaf in ipairs(leaves) do
    outputs[i] =
      { variable = tape.variable(leaf.tensor), outline = Step.outline(leaf.tensor), leaf = leaf }
    leaf.tensor = nil
  end
  local position_of = tree.index(leaves)
  local function pullback(...)
    return pull(read_seeds(outputs, position_of, count, ...))
  end
  return results[1], entry(pullback), unpack(results, 2, count)
end

local function with_gradient(caller, f, surplus)
  values.need_function(caller, f)
  if surplus ~= nil then
    refuse(caller, "takes only f, and returns the function to call; got %s too", describe(surplus))
  end
  return function(x, ...)
    local leaves, further = tree.leaves(caller, { x }, "argument"), pack(...)
    if #leaves == 0 then
      local got = is_tensor(x) and x.dtype or describe(x)
      refuse(caller, "the first argument must be or hold a float tensor, got %s", got)
    end
    local results, pull = differentiate(caller, function(tracked)
      return f(tracked, unpack(further, 1, further.n))
    end, pack(x), leaves)
    local y = values.need_tensor(caller, "the result of f", results[1])
    if y:numel() ~= 1 or not values.is_float(y) then
      local message = "f must return a float scalar, got %s of shape %s"
      refuse(caller, message, y.dtype, values.spell_shape(y.shape))
    end
    local one = core.functions.ones(y.shape, { dtype = y.dtype, device = y.device })
    return y, pull({ { variable = tape.variable(y), dy = one } }), unpack(results, 2, results.n)
  end
end

---@param f function
---@return fun(x: any, ...): hop.Tensor, any, ...
function autograd.value_and_grad(f, surplus)
  return entry(with_gradient("value_and_grad", f, surplus))
end

---@param f function
---@return fun(x: any, ...): any, ...
function autograd.grad(f, surplus)
  local both = with_gradient("grad", f, surplus)
  return entry(function(...)
    return select(2, both(...))
  end)
end

---@generic T: hop.Tensor|table
---@param t T
---@return T
function autograd.stop_gradient(t, surplus)
  if surplus ~= nil then
    refuse("stop_gradient", "takes at most 1 argument, got %s too", describe(surplus))
  elseif type(t) ~= "table" then
    return values.share(values.need_tensor("stop_gradient", "t", t))
  end
  local leaves, handles = tree.leaves("stop_gradient", { t }, "argument"), {}
  for i, leaf in ipairs(leaves) do
    handles[i] = values.share(leaf.tensor)
  end
  return tree.replace({ t }, leaves, handles)[1]
end

return autograd
