-- Random programs agree compiled and uncompiled. $HOP_PROGRAMS says how many to try, and
-- $HOP_FIRST_PROGRAM the seed of the first.
local hop = require "hop"
local host = require "spec.support.host"
local programs = require "spec.compile.programs"

local COUNT = tonumber(os.getenv "HOP_PROGRAMS") or host.quick and 4 or host.on_gpu and 20 or 300
local FIRST = tonumber(os.getenv "HOP_FIRST_PROGRAM") or 1

local device = hop.device()
-- Uncompiled, a program needs many kernels.
local reference_device = host.quick and "cpu" or device

local function check(seed)
  local program = programs.draw(seed, reference_device ~= device)
  local compiled = hop.compile(program.run)
  -- From the second call on it may run as a graph, and each has arguments at other addresses.
  for call = 1, 3 do
    local given, arguments = program.arguments(reference_device), program.arguments(device)
    hop.seed(call)
    local expected = program.run(given, reference_device)
    hop.seed(call)
    local actual = compiled(arguments, device)
    assert.equal(#expected, #actual)
    for i, wanted in ipairs(expected) do
      assert.same({ wanted.shape, wanted.dtype }, { actual[i].shape, actual[i].dtype })
      wanted = wanted:to("cpu"):to "float64"
      local difference = (actual[i]:to("cpu"):to "float64" - wanted):abs():amax():item()
      local tolerance = program.tolerance(i, wanted)
      assert(
        difference <= tolerance,
        ("result %d of call %d is off by %g, not %g"):format(i, call, difference, tolerance)
      )
    end
  end
end

describe("a random program", function()
  for seed = FIRST, FIRST + COUNT - 1 do
    it("agrees when compiled, from seed " .. seed, function()
      check(seed)
    end)
  end
end)
