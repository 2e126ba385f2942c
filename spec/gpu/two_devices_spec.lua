local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

if not host.on_gpu or #hop.devices() < 3 then
  return
end

local FIRST, SECOND = { device = "gpu:0" }, { device = "gpu:1" }

describe("two GPUs", function()
  it("each run the same kernel, turn by turn", function()
    local a, b = hop.tensor({ 1, 2 }, FIRST), hop.tensor({ 3, 4 }, SECOND)
    for _ = 1, 2 do
      a, b = a:pad({ { 1, 0 } }), b:pad({ { 1, 0 } })
    end
    assert.same({ "gpu:0", "gpu:1" }, { a.device, b.device })
    expect.values({ 0, 0, 1, 2 }, a)
    expect.values({ 0, 0, 3, 4 }, b)
  end)

  it("pass views to each other, after the work that is queued on them", function()
    local a = hop.arange(6, FIRST):reshape({ 2, 3 })
    local b = hop.zeros({ 3, 2 }, SECOND)
    b:flip(0):copy_from(a:transpose(0, 1))
    expect.values({ { 2, 5 }, { 1, 4 }, { 0, 3 } }, b:to "gpu:0")
  end)

  it("have their own streams and memory", function()
    assert.are_not.equal(hop.stream "gpu:0", hop.stream "gpu:1")
    collectgarbage()
    local first, second = hop.memory("gpu:0").in_use, hop.memory("gpu:1").in_use
    local _ <close> = hop.empty({ 1024 }, SECOND)
    assert.same(
      { first, second + 4096 },
      { hop.memory("gpu:0").in_use, hop.memory("gpu:1").in_use }
    )
  end)

  it("cannot meet in one call", function()
    local x = hop.ones({ 2, 2 }, FIRST)
    expect.refuses("matrix_set_diag", { "gpu:0", "gpu:1" }, x, hop.ones({ 2 }, SECOND))
    expect.refuses("trace", { "gpu:0", "gpu:1" }, x, { out = hop.empty({}, SECOND) })
  end)

  it("keep a bad index on one from read-backs on the other", function()
    hop.ones({ 2 }, SECOND):gather(hop.tensor({ 7 }, { dtype = "int64", device = "gpu:1" }))
    expect.values({ 1 }, hop.ones({ 1 }, FIRST))
    assert.error_matches(hop.sync, "^gather: index 7 ")
    hop.sync()
  end)

  if os.getenv "HOP_MOCK" then
    it("each get kernels for their own target and wave size", function()
      local code = [[
        for _, device in ipairs { "gpu:0", "gpu:1" } do
          local sum = hop.ones({ 1 }, { device = device }):expand({ 200, 200 }):trace():item()
          print(require("hop.core").describe(device):match "gfx%w+", sum)
        end]]
      local result = host.run_lua(code, "HOP_MOCK_WAVE=32,64")
      assert.same({ status = 0, stdout = "gfx1100\t200.0\ngfx90a\t200.0\n", stderr = "" }, result)
    end)
  end
end)
