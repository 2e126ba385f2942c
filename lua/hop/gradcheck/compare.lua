-- Compares a problem's pullback with central differences: in full, or along random directions.
local Problem = require "hop.gradcheck.problem"
local hop = require "hop"

local FLAT = { dtype = "float64", device = "cpu" }
-- How many steps, each smaller, are tried; and how many random directions.
local LOOKS, ROUNDS = 3, 3

---@class hop.GradcheckSettings
---@field eps number
---@field shrink number by which the step is divided for a closer look
---@field roundoff number the relative error of a value of f
---@field rtol number
---@field atol number
---@field seed integer

---@class hop.Disagreement
---@field kind "mismatch"|"kink"
---@field place integer among the claims, from 0
---@field claim number
---@field left number
---@field right number
---@field where? string

local compare = {}

---Weights of either sign and of a size from 1/2 to 1, with few enough bits that a step along them
---is exact. They are hashed, not drawn, which leaves the sequence of `hop.rand` alone.
---@param count integer
---@param seed number
---@return hop.Tensor
function compare.weights(count, seed)
  local noise = hop.sin(hop.sin(hop.arange(count, FLAT) + (seed % 2 ^ 20 + 1) * 0.618) * 1e5)
  local steps = (noise * 128):to("int32"):to "float64"
  return hop.where(hop.lt(noise, 0), steps - 128, steps + 128) / 256
end

local function only(vector, first, stop)
  return vector:slice(0, first, stop):pad({ { first, vector:numel() - stop } })
end

local function unit(count, place)
  return hop.ones({ 1 }, FLAT):pad({ { place, count - place - 1 } })
end

---A result that stays infinite, as a padding value may, has not moved.
local function change(to, from)
  return hop.where(hop.eq(to, from), 0, to - from)
end

local function finite_sizes(y)
  return hop.where(hop.lt(hop.abs(y), math.huge), hop.abs(y), 0)
end

local function norm(vector)
  return math.sqrt((vector * vector):sum():item())
end

local function listed(vector)
  return vector:totable()
end

---Tests what the pullback claims of the slopes along one direction.
---
---The slopes from the left and from the right differ in proportion to the step where f is smooth,
---and whatever the step at a kink. So where they differ, smaller steps tell which it is.
---@param problem hop.Problem
---@param settings hop.GradcheckSettings
---@param direction hop.Tensor
---@param project fun(change: hop.Tensor): number[] one number for each claim
---@param claims number[]
---@param sizes number[] of the values behind each claim, whose rounding blurs the differences
---@param scale number what `rtol` is relative to, at least
---@return hop.Disagreement?
local function examine(problem, settings, direction, project, claims, sizes, scale)
  local step, gaps, settled, wrong, unsettled = settings.eps, {}, {}, nil, nil
  local shrinkage = math.min(2 / settings.shrink, 0.75)
  for _ = 1, LOOKS do
    local rises = project(change(problem:value(problem.x + direction * step), problem.y))
    local falls = project(change(problem.y, problem:value(problem.x - direction * step)))
    unsettled = nil
    for i, claim in ipairs(claims) do
      local left, right = falls[i] / step, rises[i] / step
      local slope, gap = (left + right) / 2, math.abs(right - left)
      local allowed = settings.atol
        + settings.rtol * math.max(math.abs(slope), scale)
        + 4 * settings.roundoff * sizes[i] / step
      local straight = gap < math.huge and gap <= allowed
      local smooth = straight or (gap < math.huge and gap <= (gaps[i] or 0) * shrinkage)
      local agrees = smooth and math.abs(slope - claim) <= allowed
      if not (settled[i] or agrees) then
        local kind = smooth and "mismatch" or "kink"
        local found = { kind = kind, place = i - 1, claim = claim, left = left, right = right }
        wrong = wrong or (straight and found or nil)
        unsettled = unsettled or (not straight and found or nil)
      end
      gaps[i], settled[i] = gap, settled[i] or agrees or straight
    end
    if not unsettled then
      break
    end
    step = step / settings.shrink
  end
  return unsettled or wrong -- an infinite slope spoils the claims beside it
end

local function between(problem, input, result)
  return Problem.locate(problem.results, result) .. " by " .. Problem.locate(problem.inputs, input)
end

---Every element of the results against every element of the inputs.
---@param problem hop.Problem
---@param settings hop.GradcheckSettings
---@return hop.Disagreement?
function compare.in_full(problem, settings)
  local inputs, results = problem.x:numel(), problem.y:numel()
  local jacobian, sizes = hop.empty({ results, inputs }, FLAT), listed(finite_sizes(problem.y))
  for result = 0, results - 1 do
    jacobian:select(0, result):copy_from(problem:pull(unit(results, result)))
  end
  for input = 0, inputs - 1 do
    local claims = listed(jacobian:select(1, input))
    local found = examine(problem, settings, unit(inputs, input), listed, claims, sizes, 0)
    if found then
      found.where = between(problem, input, found.place)
      return found
    end
  end
end

---The slope of the results' sum under the weights `dy`, along `direction`.
local function examine_sum(problem, settings, direction, dy, dx)
  local function project(vector)
    return { hop.where(hop.eq(dy, 0), 0, vector * dy):sum():item() }
  end
  local terms = hop.where(hop.eq(direction, 0), 0, (dx or problem:pull(dy)) * direction)
  local claims, sizes = { terms:sum():item() }, { norm(finite_sizes(problem.y) * dy) }
  return examine(problem, settings, direction, project, claims, sizes, norm(finite_sizes(terms)))
end

---Halves a part down to one place that shows the same kind of disagreement.
---@param part hop.Part
---@param kind string
---@param examine_range fun(first: integer, stop: integer): hop.Disagreement?
---@return integer
local function bisect(part, kind, examine_range)
  local first, stop = part.first, part.stop
  while stop - first > 1 do
    local middle = math.floor((first + stop) / 2)
    local found = examine_range(first, middle)
    if found and found.kind == kind then
      stop = middle
    else
      first = middle
    end
  end
  return first
end

---One element of `input` and one of `result` that are to blame, if the fault shows in one pair.
local function pin_down(problem, settings, kind, input, result, direction, dy)
  local dx = problem:pull(dy)
  local column = bisect(input, kind, function(first, stop)
    return examine_sum(problem, settings, only(direction, first, stop), dy, dx)
  end)
  direction = unit(problem.x:numel(), column)
  local row = bisect(result, kind, function(first, stop)
    return examine_sum(problem, settings, direction, only(dy, first, stop))
  end)
  local found = examine_sum(problem, settings, direction, unit(problem.y:numel(), row))
  if found then
    found.where = between(problem, column, row)
  end
  return found
end

---A randomly weighted sum of each result, along a random direction in each input.
local function examine_at_random(problem, settings, seed)
  local directions = compare.weights(problem.x:numel(), seed)
  local weights = compare.weights(problem.y:numel(), seed + 0.5)
  for _, result in ipairs(problem.results) do
    local dy = only(weights, result.first, result.stop)
    local dx = problem:pull(dy)
    for _, input in ipairs(problem.inputs) do
      local direction = only(directions, input.first, input.stop)
      local found = examine_sum(problem, settings, direction, dy, dx)
      if found then
        found.where = ("a weighted sum of %s along a random direction in %s"):format(
          result.name,
          input.name
        )
        return pin_down(problem, settings, found.kind, input, result, direction, dy) or found
      end
    end
  end
end

---@param problem hop.Problem
---@param settings hop.GradcheckSettings
---@return hop.Disagreement?
function compare.at_random(problem, settings)
  for round = 1, ROUNDS do -- in one sum, errors may cancel by chance
    local found = examine_at_random(problem, settings, settings.seed + round / 7)
    if found then
      return found
    end
  end
end

return compare
