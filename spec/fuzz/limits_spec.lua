local confined = require "spec.fuzz.confined"
local host = require "spec.support.host"
local limits = require "spec.fuzz.limits"

-- The time is the CPU's, so that a busy machine does not count.
local SCRIPT = [[
  local seconds, is_thorough = %d, %s
  for row, limit in ipairs(require "spec.fuzz.limits") do
    for _, try in ipairs(limit.tries) do
      if not limit.heavy and (is_thorough or not limit.slow) then
        local accepted, message = pcall(try(math.floor(limit.most)))
        assert(accepted or error(("row %%d, at the limit: %%s"):format(row, message)))
      end
      local call = try(math.floor(limit.past or limit.most + 1))
      local began = os.clock()
      local accepted, message = pcall(call)
      local taken = os.clock() - began
      local is_refused = not accepted and message:find(limit.refusal, 1, true)
      assert(is_refused and taken < seconds, ("row %%d, in %%g s: %%s"):format(row, taken, message))
      collectgarbage()
    end
    print(row)
  end]]

describe("the limits", function()
  it("take input at each, and refuse input past it within a second and a gigabyte", function()
    local result = confined(SCRIPT:format(host.sanitized and 5 or 1, tostring(not host.sanitized)))
    assert.equal(0, result.status, result.stderr)
    assert.equal(#limits, tonumber(result.stdout:match "(%d+)\n$"))
  end)

  it("are those of docs/limits.md", function()
    local page <close> = assert(io.open "docs/limits.md")
    local stated, tested = {}, {}
    for figure in page:read("a"):gmatch "\n|[^|\n]*| (%d[^|]*) |" do
      stated[#stated + 1] = load("return " .. figure:gsub(",", ""))()
    end
    for i, limit in ipairs(limits) do
      tested[i] = limit.most
    end
    assert.same(tested, stated)
  end)
end)
