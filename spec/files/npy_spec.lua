local Folder = require "spec.support.folder"
local expect = require "spec.support.expect"
local hop = require "hop"

describe(".npy", function()
  local folder = Folder.between(setup, teardown)

  local function dict(descr, shape, order)
    local text = "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }"
    return text:format(descr, order or "False", shape)
  end

  local function bytes_of(header, data, major)
    local prefixed = string.pack((major or 1) == 1 and "<s2" or "<s4", header .. "\n")
    return "\x93NUMPY" .. string.char(major or 1, 0) .. prefixed .. (data or "")
  end

  local function loaded(...)
    return hop.load(folder:write("x.npy", bytes_of(...)))
  end

  local function refuses(fragments, bytes)
    expect.refuses("load", fragments, folder:write("x.npy", bytes))
  end

  it("is written as version 1.0, with its data at a multiple of 64 bytes", function()
    for shape, case in pairs({
      ["()"] = { hop.tensor(1.5), "<f4", string.pack("<f", 1.5) },
      ["(2,)"] = { hop.tensor({ true, false }, { dtype = "bool" }), "|b1", "\1\0" },
      ["(2, 1)"] = { hop.arange(2):unsqueeze(1), "<i8", string.pack("<i8i8", 0, 1) },
      ["(0, 3)"] = { hop.empty({ 0, 3 }, { dtype = "float16" }), "<f2", "" },
    }) do
      hop.save(folder:path "x.npy", case[1])
      local header = dict(case[2], shape)
      assert.equal(bytes_of(header .. (" "):rep(117 - #header), case[3]), folder:read "x.npy")
    end
  end)

  it("is read in every version, dtype and byte order", function()
    for code, case in pairs({
      f2 = { "float16", "I2", { 0x3e00, 0xc001 }, { 1.5, -2.001953125 } },
      f4 = { "float32", "f", { 1.5, -0.0 } },
      f8 = { "float64", "d", { 0.1, -1e300 } },
      i4 = { "int32", "i4", { 0x01020304, -2 } },
      i8 = { "int64", "i8", { 0x0102030405060708, math.mininteger } },
      u1 = { "uint8", "B", { 1, 255 } },
      b1 = { "bool", "B", { 0, 1 }, { false, true } },
    }) do
      for major, order in ipairs({ "<", ">", "=" }) do
        local data = string.pack(order .. case[2]:rep(2), table.unpack(case[3]))
        expect.values(case[4] or case[3], loaded(dict(order .. code, "(2,)"), data, major), case[1])
      end
    end
  end)

  it("is read in Fortran order", function()
    local t = loaded(dict("|u1", "(2, 1, 3)", "True"), "\1\2\3\4\5\6")
    expect.values({ { { 1, 3, 5 } }, { { 2, 4, 6 } } }, t)
    assert.equal(1, t.strides[1])
    expect.values(9, loaded(dict("|u1", "()", "True"), "\9"))
  end)

  it("takes any byte but 0 as true", function()
    expect.values({ 0, 1, 1 }, loaded(dict("|b1", "(3,)"), "\0\2\255"):to "uint8")
  end)

  it("takes a header as other writers spell it", function()
    for _, header in ipairs({
      [[{"shape":(1,2),"fortran_order":False,"descr":"u1"}]],
      [[ { 'descr' : '<u1' , 'fortran_order' : False , 'shape' : ( 1L , 2L , ) , }  ]],
    }) do
      expect.values({ { 7, 8 } }, loaded(header, "\7\8"))
    end
  end)

  it("cannot hold bfloat16 or a table", function()
    local path = folder:path "none.npy"
    expect.refuses(
      "save",
      { "bfloat16", ".safetensors" },
      path,
      hop.ones({}, { dtype = "bfloat16" })
    )
    expect.refuses("save", "holds one tensor", path, { x = hop.ones({}) })
    assert.is_nil(io.open(path))
  end)

  it("names a dtype that hop lacks", function()
    for descr, meaning in pairs({
      ["<c8"] = "complex64",
      ["<f16"] = "float128",
      ["<U3"] = "strings",
      ["<M8[s]"] = "dates",
      ["<V2"] = "bfloat16",
      ["|O"] = "pickle",
      [""] = "unknown",
    }) do
      refuses(meaning, bytes_of(dict(descr, "(0,)")))
    end
    refuses("records", bytes_of "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}")
    refuses("pickle", bytes_of "{'descr': [('a', '|O')], 'fortran_order': False, 'shape': ()}")
  end)

  it("is refused when cut off anywhere", function()
    local whole = bytes_of(dict("<f4", "(2,)"), ("\0"):rep(8))
    for length = 0, #whole - 1 do
      local path = folder:write("x.npy", whole:sub(1, length))
      assert.matches("too short", select(2, pcall(hop.load, path)))
    end
  end)

  it("is refused, with no large allocation, when its header lies", function()
    local peak = hop.memory().peak
    refuses({ "too short", "4294967307" }, "\x93NUMPY\2\0\255\255\255\255")
    refuses("too short", bytes_of(dict("<f4", "(1000000000,)"), "1234"))
    refuses("too long", bytes_of(dict("<f4", "(1,)"), "12345678"))
    refuses("overflows", bytes_of(dict("<f4", "(4294967296, 4294967296)")))
    refuses("overflows", bytes_of(dict("<f4", "(0, 18446744073709551616)")))
    refuses("17 dimensions", bytes_of(dict("|u1", "(" .. ("1,"):rep(17) .. ")"), "1"))
    refuses("too large", bytes_of(dict("|u1", "()") .. (" "):rep(65536), "1", 2))
    assert.is_true(hop.memory().peak < peak + 2 ^ 20)
  end)

  it("is refused when its header is malformed", function()
    refuses("version 4.0", bytes_of(dict("|u1", "()"), "1", 4))
    refuses("not a .npy file", "1.0, 2.0, 3.0\n")
    refuses("no shape", bytes_of "{'descr': '|u1', 'fortran_order': False}")
    for _, shape in ipairs({ "(1)", "(-1,)", "(1.0,)", "(1, 1 1)", "(,)", "(n,)" }) do
      refuses("tuple of lengths", bytes_of(dict("|u1", shape), "1"))
    end
    for _, header in ipairs({
      "",
      dict("|u1", "[1]"),
      dict("|u1", "(1,)", "0"),
      dict("|u1", "(1,), 'shape': (1,)"),
      dict("|u1", "(1,), 'other': 1"),
      dict("|u1", "(1,)") .. "x",
      dict("|u1", "(1,)"):sub(1, -2),
    }) do
      refuses("malformed", bytes_of(header, "1"))
    end
  end)
end)
