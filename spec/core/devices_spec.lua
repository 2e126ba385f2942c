local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

describe("devices", function()
  local default = hop.device()

  after_each(function()
    hop.set_device(default)
  end)

  it("are the CPU and each GPU by number", function()
    local names = hop.devices()
    table.sort(names)
    assert.equal("cpu", names[1])
    for i = 2, #names do
      assert.equal("gpu:" .. i - 2, names[i])
    end
  end)

  it("hold new tensors once set as the default", function()
    for _, name in ipairs({ "cpu", default }) do
      hop.set_device(name)
      assert.same({ name, name }, { hop.device(), hop.ones({ 1 }).device })
    end
  end)

  it("hold an op's result, and its table of indices, beside its input", function()
    local x = hop.tensor({ 1, 2 })
    hop.set_device "cpu"
    assert.equal(default, x:gather({ 1 }).device)
  end)

  it("are refused when missing or misspelt, and the default stays", function()
    for _, name in ("gpu:99 cuda GPU gpu: gpu:-1 gpu:0x gpu:4294967296"):gmatch "%S+" do
      expect.refuses("set_device", name, name)
    end
    expect.refuses("set_device", "zero byte", "cpu\0x")
    expect.refuses("memory", "gpu:99", "gpu:99")
    expect.refuses("stream", "gpu:99", "gpu:99")
    assert.equal(default, hop.device())
  end)

  it("default to $HOP_DEVICE, else the first GPU, else the CPU", function()
    local code = "print(hop.device())"
    assert.equal("cpu\n", host.run_lua(code, "HOP_DEVICE=cpu").stdout)
    assert.equal(
      #hop.devices() > 1 and "gpu:0\n" or "cpu\n",
      host.run_lua(code, "env -u HOP_DEVICE").stdout
    )
  end)

  it("never fall back from a missing GPU", function()
    local result = host.run_lua("print(hop.ones { 1 })", "HOP_DEVICE=gpu:99")
    assert.same({ 1, "" }, { result.status, result.stdout })
    assert.matches("HOP_DEVICE.*gpu:99", result.stderr)
  end)

  if host.on_gpu then
    it("take gpu as gpu:0, with a stream and memory of its own", function()
      local before = expect.live_bytes()
      local on_cpu = hop.empty({ 1000 }, { device = "cpu" })
      assert.equal(before, hop.memory().in_use)
      assert.equal("gpu:0", on_cpu:to("gpu").device)
      assert.are_not.equal(hop.stream "cpu", hop.stream "gpu")
    end)

    it("report a bad index at the next read-back, once, under the op's name", function()
      local x = hop.tensor({ 1, 2 })
      x:gather(hop.full({ 1 }, 9, { dtype = "int64" }))
      assert.error_matches(function()
        x:totable()
      end, "^gather: index 9 ")
      expect.values({ 1, 2 }, x)
    end)
  end
end)
