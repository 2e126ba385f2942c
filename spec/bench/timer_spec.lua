local hop = require "hop"
local timer = require "hop.timer"

describe("the timer", function()
  it("alternates between two outputs, and frees both", function()
    local x = hop.ones({ 8, 8 })
    collectgarbage()
    local before, addresses = hop.memory().in_use, {}
    timer.run(function()
      local y = hop.matrix_diag(x)
      addresses[#addresses + 1] = y:data_ptr()
      return y
    end, 4)
    assert.not_equal(addresses[1], addresses[2])
    assert.same({ addresses[1], addresses[2] }, { addresses[3], addresses[4] })
    assert.equal(before, hop.memory().in_use)
  end)
end)
