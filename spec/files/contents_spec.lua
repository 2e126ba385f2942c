-- hop.inspect, the option `names`, and metadata.
local Folder = require "spec.support.folder"
local expect = require "spec.support.expect"
local hop = require "hop"

describe("a file's contents", function()
  local folder = Folder.between(setup, teardown)

  local function safetensors(header, data)
    return folder:write("x.safetensors", string.pack("<s8", header) .. (data or ""))
  end

  for _, name in ipairs({ "x.npz", "x.safetensors" }) do
    describe("in " .. name, function()
      local path
      before_each(function()
        path = folder:path(name)
        hop.save(path, { a = hop.arange(3), b = hop.ones({ 2, 0 }), c = hop.tensor(1.5) })
      end)

      it("are listed", function()
        local tensors = {
          a = { dtype = "int64", shape = { 3 } },
          b = { dtype = "float32", shape = { 2, 0 } },
          c = { dtype = "float32", shape = {} },
        }
        assert.same({ tensors = tensors, metadata = {} }, hop.inspect(path))
      end)

      it("are loaded by name", function()
        local tensors = hop.load(path, { names = { "c", "b", "c" } })
        expect.values(1.5, tensors.c)
        assert.same({ { 2, 0 } }, { tensors.b.shape, tensors.a })
        assert.same({}, hop.load(path, { names = {} }))
        expect.refuses("load", { 'no entry "d"', "hop.inspect" }, path, { names = { "a", "d" } })
      end)
    end)
  end

  it("are one unnamed tensor in a .npy", function()
    local path = folder:path "x.npy"
    hop.save(path, hop.ones({ 2, 3 }))
    local tensors = { arr_0 = { dtype = "float32", shape = { 2, 3 } } }
    assert.same({ tensors = tensors, metadata = {} }, hop.inspect(path))
    expect.refuses("load", "holds one tensor", path, { names = { "arr_0" } })
  end)

  it("take no memory where they are not loaded", function()
    local header =
      [[{"vast":{"dtype":"U8","shape":[1099511627776],"data_offsets":[1,1099511627777]},
      "a":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}]]
    local path = safetensors(header, "\7")
    folder:run "truncate -s +1T x.safetensors"
    assert.same({ 2 ^ 40 }, hop.inspect(path).tensors.vast.shape)
    expect.values(7, hop.load(path, { names = { "a" } }).a)
  end)

  it("may hold what no tensor can, which is refused by name", function()
    local ones = {}
    for axis = 1, 17 do
      ones[axis] = 1
    end
    for reason, case in pairs({
      ['no dtype for "C64"'] = { "C64", { 1 }, "C64" },
      ["17 dimensions"] = { "I64", ones, "int64" },
    }) do
      local header = [[{"odd":{"dtype":"%s","shape":[%s],"data_offsets":[0,8]},
        "a":{"dtype":"U8","shape":[],"data_offsets":[8,9]}}]]
      local path = safetensors(header:format(case[1], table.concat(case[2], ",")), "12345678\9")
      expect.refuses("load", { '"odd"', reason, "names = " }, path)
      expect.refuses("load", { '"odd"', reason }, path, { names = { "odd" } })
      expect.values(9, hop.load(path, { names = { "a" } }).a)
      assert.same({ dtype = case[3], shape = case[2] }, hop.inspect(path).tensors.odd)
    end
    local backward = '{"odd":{"dtype":"C64","shape":[],"data_offsets":[8,0]}}'
    expect.refuses("inspect", "end before they start", safetensors(backward, "12345678"))
  end)

  it("include metadata, which comes back as it was saved", function()
    local path = folder:path "x.safetensors"
    local metadata = { format = "pt", [""] = "", ['a"\\\n'] = '{"重み": "\0"}' }
    hop.save(path, { a = hop.arange(2) }, { metadata = metadata })
    assert.same(metadata, hop.inspect(path).metadata)
    expect.values({ 0, 1 }, hop.load(path).a)
    hop.save(path, {}, { metadata = { b = "2", a = "1" } })
    assert.equal('{"__metadata__":{"a":"1","b":"2"}}', folder:read("x.safetensors"):match "{.*}")
  end)

  it("give metadata that is no string as its JSON", function()
    local path = safetensors '{"__metadata__": {"step": 12, "of": [1, "a"]}}'
    assert.same({ step = "12", of = '[1, "a"]' }, hop.inspect(path).metadata)
    assert.same({}, hop.inspect(safetensors '{"__metadata__":null}').metadata)
  end)

  it("are asked for with good arguments", function()
    local path, t = folder:path "none.safetensors", hop.ones({})
    expect.refuses("save", "metadata must be a table", path, {}, { metadata = "pt" })
    expect.refuses("save", '"step" must be a string', path, {}, { metadata = { step = 1 } })
    expect.refuses("save", "keys of metadata must be strings", path, {}, { metadata = { "pt" } })
    expect.refuses("save", "not UTF-8", path, {}, { metadata = { a = "caf\xe9" } })
    expect.refuses("save", "compress is for .npz", path, {}, { compress = true })
    expect.refuses("save", "compress must be true or false", path, {}, { compress = 9 })
    expect.refuses("save", "is for .safetensors", folder:path "x.npy", t, { metadata = {} })
    expect.refuses("save", 'unknown option "device"', path, {}, { device = "cpu" })
    expect.refuses("load", "did you mean", path, { name = { "a" } })
    expect.refuses("load", "names must be a list", path, { names = "a" })
    expect.refuses("load", "names must be a list", path, { names = { a = true } })
    expect.refuses("load", "must be a string, got 1", path, { names = { 1 } })
    expect.refuses("inspect", "No such file", path)
    expect.refuses("inspect", "path must be a string", t)
    expect.refuses("inspect", "at most 1 argument", path, {})
  end)
end)
