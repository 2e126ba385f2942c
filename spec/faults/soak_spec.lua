local host = require "spec.support.host"

-- ASan would hold freed memory back, and a GPU has hundreds of kernels to compile first.
local function soak(calls, fault)
  local command = 'ASAN_OPTIONS="$ASAN_OPTIONS:quarantine_size_mb=0" OMP_NUM_THREADS=1'
    .. " %s --device cpu -e %s scripts/soak.lua %s"
  return host.run(command:format(host.hopsh, host.quote(fault or ""), calls))
end

describe("scripts/soak.lua", function()
  it("finds memory flat", function()
    local result = soak(4000)
    assert.same({ 0, "" }, { result.status, result.stderr }, result.stdout)
    assert.matches("\n +4000 [%d ]+\nMemory is flat.\n$", result.stdout)
  end)

  it("notices a leak in each measure", function()
    local result = soak(
      1000,
      [[
      local kept, randn = {}, hop.randn
      function hop.randn(...)
        kept[#kept + 1] = { hop.ones { 4096 }, ("x"):rep(1000) }
        hop.empty({ 2 ^ (12 + #kept / 100) // 1 }):free()
        return randn(...)
      end
    ]]
    )
    assert.equal(1, result.status)
    assert.matches(
      "\ntensors grew.*\ncached grew.*\nLua grew.*\nhost grew.*NOT flat",
      result.stdout
    )
  end)

  it("refuses a count that is too small to judge by", function()
    assert.equal(2, soak(999).status)
  end)
end)
