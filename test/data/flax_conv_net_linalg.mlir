module @jit__lambda {
  util.func public @main(%arg0: tensor<1x12x12x3xf32>) -> tensor<1x5xf32> {
    %cst = arith.constant 0xFF800000 : f32 loc("<stdin>":85:11)
    %cst_0 = arith.constant dense<[[[-0.0112950653, -0.0228815824, 0.0314646214, 0.0593489707, -0.400304258, 0.0387622043, 0.0554270558, 0.599751472], [0.118322633, 0.154639542, 0.198293477, -0.31308952, -0.504383564, -0.216221601, -0.182082161, 0.324100524], [-0.266588867, -0.35160464, 0.395084381, 0.150746554, -0.354027331, -0.529808521, 0.552399695, 0.7099154]], [[0.393689126, -0.35958904, 0.343804151, 0.409347892, 0.123781413, -0.189794868, -0.250923663, 0.455004454], [-0.704602777, 0.268826187, -0.0657420307, 0.215962529, 0.641641736, 0.455075443, 0.12226557, 1.554520e-01], [-0.0811782553, -0.116900086, 0.610470653, 0.404376566, -0.113201752, 0.431675255, -0.0453583449, 0.240686685]], [[-0.593395174, -0.15798004, -0.252205938, -0.496634156, -0.481063664, 0.192893341, 0.733530402, 0.341879427], [0.0958470553, -0.0628772825, 0.17248635, 0.657646775, 0.161567926, -0.297218382, 0.238277018, -0.0690692589], [-0.27547887, 0.183713973, 0.122566409, 0.212374032, 0.230651379, -0.231231689, -0.374770612, -0.669023633]]]> : tensor<3x3x8xf32> loc("<stdin>":37:11)
    %cst_1 = arith.constant 9.000000e+00 : f32 loc("<stdin>":94:11)
    %cst_2 = arith.constant 1.000000e+00 : f32 loc(unknown)
    %cst_3 = arith.constant 9.99999997E-7 : f32 loc("<stdin>":68:11)
    %cst_4 = arith.constant 1.440000e+02 : f32 loc(unknown)
    %cst_5 = arith.constant 9.99999974E-6 : f32 loc("<stdin>":27:10)
    %cst_6 = arith.constant 0.000000e+00 : f32 loc(unknown)
    %cst_7 = arith.constant dense<[[0.186106429, 0.130255431, 0.167530477, 0.142861441, -0.0953549892]]> : tensor<1x5xf32> loc("<stdin>":96:11)
    %cst_8 = arith.constant dense<[[[[-0.105159231, -0.00539627485, -0.0992753356, -7.099850e-02, -0.124519214, 0.119943671, 0.0554121733, -0.143939048]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":79:11)
    %cst_9 = arith.constant dense<[[[[-0.180022299, -0.110282637, 0.179608732, 0.178413019, 0.124509692, -0.00495922845, -0.0543747358, 0.129083127]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":74:11)
    %cst_10 = arith.constant dense<[[[[0.817338466, 0.840894639, 1.04511106, 1.17604041, 1.06631243, 1.02495766, 1.19791675, 1.12290287]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":70:11)
    %cst_11 = arith.constant dense<[[[[0.0792653412, 0.170033976, -0.0927488133, -0.190504715, -0.115234889, -3.800530e-02, -0.13343136, 0.0464379899]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":38:11)
    %cst_12 = arith.constant dense<[[[[-0.0400046445, 0.048847679, -0.0359596126, -0.0189929642, 0.147684515, -0.12019445, -0.0301195662, 0.126819104]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":33:11)
    %cst_13 = arith.constant dense<[[[[0.986227452, 1.09702587, 0.985993981, 1.19977522, 0.914615809, 1.03875124, 1.06613064, 0.951906919]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":29:11)
    %cst_14 = arith.constant dense<[[[[-0.0760261714, 0.130769774, 0.182425082, 0.0509423725, 0.179302454, -0.195238709, 0.195308208, -0.14157486]]]]> : tensor<1x1x1x8xf32> loc("<stdin>":18:10)
    %cst_15 = arith.constant dense<"0x865F3D3E587CB23DACB6B0BDE00526BD7114DC3DCB05A43D57C8103E3C597DBEB07DA4BD1CE8AFBC244697BD38C0913DA91BECBEE3BA6A3ED08374BE780FDE3DF291BF3DA250253E3C2934BE04B9B4BDDEA1D43DA2D962BE72A9823E1814DB3DB65A4C3E1329573E126BC4BEB50EC23E8CDA6EBDDE6830BE96A1253EC62CB5BE8155ACBEF515243E20DC9A3E22F51FBED021D9BC173E053EBCA2DCBE4231D6BDD498E23D93EF743E6D99D23DE075423D78000D3CB2E3B5BD2C79F8BE0222AE3E639E22BD9BE745BD109D1EBC9435623EB9FDA0BE7279E93EF8AA343E0EAAF1BD7EEBBF3E9C3E31BE0AADF9BEBC3E68BE74AD67BEFA9862BE61F1CCBDF3DD2DBECA7B033E1414BC3E0A1FD43DA0470CBF84E694BE6E8E31BE2494BBBC345EA53E3B0818BE80809C3AD18669BE712C883E7126173ED4D77FBD00BCF4BE1CF59CBD0A8DDBBDC00C0ABE6C48673E22B932BE162CEE3E81750ABE26D452BE8C9124BDBFAAC13EC6DCC3BE8CD9B0BE17A08D3D828C5D3E4C7D523E940A8BBED629B5BD7168E63D48CDD6BC51DD30BEA2F681BE56645DBEDFD4EDBE5C72B93EA05895BC83353CBEFCC9A3BD5E97D83D2039953D7403CB3E44D11EBD3819EF3DE84A053C158612BD479AE8BD2308D73EB7C616BE989F943CF817243EAA39CEBD7208B8BE5F5686BE11C4B43E603027BE00A1E23D26E9263E508C403EF02103BB7EFF1EBE21F7A13D54ACC5BB66EB803ED9AC54BEF040C93B58DB7A3EA68C773E524BA03E1A253CBEEA6C93BEC49747BE8F4CDABDA819C33EF4A9923D7C391E3D224FC7BEAA143F3EA7B52BBE070623BDD763D63D942EA8BE38AA0F3FC9AD9BBC1800D4BDACD56E3D54E0FBBCF0FEA63EACDA1EBDADE6893D4B6A293EFE1061BE921CBBBDBDEA9F3EA03224BE9C6CAF3E5C1E52BE6FC6A43DB1CE273E479F20BE605EC93C88E38A3DF8515ABDEE148B3D9C19843E0784A4BEA860763CEDDC2C3EE4A63C3DEAAAE1BD46673A3ECA16A33DBDB59F3D453268BE548EC73D81A0133E5E39C8BE6283AD3E1CC5753E62AA0E3E85BE3D3C436F713E849E11BE7AF193BEFD1F9DBEF5AADDBED617013E30862E3C20BBAA3EA8F0CFBD87B9703E2499323E38F481BCC023103ED68582BEB28B17BEB987CBBE5AB04ABE8C65A0BE4A3017BF66B418BEACBC7BBE46FA48BE7673783EC8EC573E667022BE984A013FB522083E637A9CBE"> : tensor<3x3x3x8xf32> loc("<stdin>":3:12)
    %cst_16 = arith.constant dense<[0.178443238, 0.126147181, -0.118421555, -0.0434052087, 0.199063346, -1.264830e-01, -0.0254342947, 0.101934485]> : tensor<8xf32> loc("<stdin>":5:14)
    %cst_17 = arith.constant dense<[1.1831584, 0.806301176, 0.941065907, 1.04136133, 0.853793501, 1.12911296, 0.842699885, 1.0161407]> : tensor<8xf32> loc("<stdin>":6:14)
    %cst_18 = arith.constant dense<[[[[-0.0127201825, 0.0302157477, 0.351111501, 0.170789123, 0.470401376, 0.135928988, -0.341196567, 0.0585664809], [0.75958091, -0.692025125, 0.217802882, 0.79764533, -0.512387514, -0.178637907, 0.334924191, -0.465244085], [-0.390771866, -0.00873726606, -0.330980688, 0.75238049, 0.378799289, -0.349807262, -0.199216589, 0.429283142], [0.191158101, 0.0651958734, -0.186116949, 0.617870032, 0.346523285, 0.664067566, -0.699576556, -0.375083953], [0.444237083, 0.236739933, -0.0730176196, 0.640333712, -0.0525421724, 0.233352348, -0.278672397, 0.504220665], [-0.288214684, 0.213070497, -0.096589379, 0.538829267, -0.120537706, 0.2455194, 0.0363509953, -0.231895208], [-0.239859551, -0.0397618413, 0.607652127, -0.239608765, 0.060423553, 0.408719093, 0.726321578, 0.335233808], [-0.49983266, -0.208470449, -0.0814381689, -0.840025484, -0.634358644, -0.0216018558, 0.455760896, 0.355931908]]]]> : tensor<1x1x8x8xf32> loc("<stdin>":13:14)
    %cst_19 = arith.constant dense<[[-0.407655656, 0.25131467, -0.288458616, -0.362094134, 0.360463858], [0.459578961, 0.453659773, 0.0973228216, 0.323426068, 0.185087025], [-0.448649257, 0.466252297, -0.240729749, 0.189334169, 0.404875189], [-0.289235681, -0.351031184, -0.519729674, -0.352416158, -0.204876751], [-0.00853935629, -0.280574203, -0.562676191, -0.353063524, -0.304819286], [-0.251066536, 0.235875696, -0.367011547, 0.363402665, 0.60904026], [0.643121063, -0.44748494, 0.321614385, 0.562171042, 0.432329655], [-0.167010128, 0.145224527, -0.164842218, 0.557199597, 0.336571485]]> : tensor<8x5xf32> loc("<stdin>":15:15)
    %0 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":17:10)
    %1 = linalg.fill ins(%cst_6 : f32) outs(%0 : tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32> loc("<stdin>":17:10)
    %padded = tensor.pad %arg0 low[0, 0, 0, 0] high[0, 1, 1, 0] {
    ^bb0(%arg1: index loc("<stdin>":17:10), %arg2: index loc("<stdin>":17:10), %arg3: index loc("<stdin>":17:10), %arg4: index loc("<stdin>":17:10)):
      tensor.yield %cst_6 : f32 loc("<stdin>":17:10)
    } : tensor<1x12x12x3xf32> to tensor<1x13x13x3xf32> loc("<stdin>":17:10)
    %2 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>} ins(%padded, %cst_15 : tensor<1x13x13x3xf32>, tensor<3x3x3x8xf32>) outs(%1 : tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32> loc("<stdin>":17:10)
    %3 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":19:10)
    %4 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_14 : tensor<1x1x1x8xf32>) outs(%3 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":18:10), %out: f32 loc("<stdin>":19:10)):
      linalg.yield %in : f32 loc("<stdin>":19:10)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":19:10)
    %5 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":20:10)
    %6 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2, %4 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%5 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":17:10), %in_24: f32 loc("<stdin>":19:10), %out: f32 loc("<stdin>":20:10)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":20:10)
      linalg.yield %111 : f32 loc("<stdin>":20:10)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":20:10)
    %7 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":22:10)
    %8 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_17 : tensor<8xf32>) outs(%7 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":6:14), %out: f32 loc("<stdin>":22:10)):
      linalg.yield %in : f32 loc("<stdin>":22:10)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":22:10)
    %9 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":23:10)
    %10 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_16 : tensor<8xf32>) outs(%9 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":5:14), %out: f32 loc("<stdin>":23:10)):
      linalg.yield %in : f32 loc("<stdin>":23:10)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":23:10)
    %11 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":24:10)
    %12 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %10 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%11 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":20:10), %in_24: f32 loc("<stdin>":23:10), %out: f32 loc("<stdin>":24:10)):
      %111 = arith.subf %in, %in_24 : f32 loc("<stdin>":24:10)
      linalg.yield %111 : f32 loc("<stdin>":24:10)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":24:10)
    %13 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":27:10)
    %14 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8 : tensor<1x1x1x8xf32>) outs(%13 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":22:10), %out: f32 loc("<stdin>":27:10)):
      %111 = arith.addf %in, %cst_5 : f32 loc("<stdin>":27:10)
      linalg.yield %111 : f32 loc("<stdin>":27:10)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":27:10)
    %15 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":28:11)
    %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%14 : tensor<1x1x1x8xf32>) outs(%15 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":27:10), %out: f32 loc("<stdin>":28:11)):
      %111 = math.rsqrt %in : f32 loc("<stdin>":28:11)
      linalg.yield %111 : f32 loc("<stdin>":28:11)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":28:11)
    %17 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":30:11)
    %18 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16, %cst_13 : tensor<1x1x1x8xf32>, tensor<1x1x1x8xf32>) outs(%17 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":28:11), %in_24: f32 loc("<stdin>":29:11), %out: f32 loc("<stdin>":30:11)):
      %111 = arith.mulf %in, %in_24 : f32 loc("<stdin>":30:11)
      linalg.yield %111 : f32 loc("<stdin>":30:11)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":30:11)
    %19 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":31:11)
    %20 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18 : tensor<1x1x1x8xf32>) outs(%19 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":30:11), %out: f32 loc("<stdin>":31:11)):
      linalg.yield %in : f32 loc("<stdin>":31:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":31:11)
    %21 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":32:11)
    %22 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%12, %20 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%21 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":24:10), %in_24: f32 loc("<stdin>":31:11), %out: f32 loc("<stdin>":32:11)):
      %111 = arith.mulf %in, %in_24 : f32 loc("<stdin>":32:11)
      linalg.yield %111 : f32 loc("<stdin>":32:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":32:11)
    %23 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":34:11)
    %24 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_12 : tensor<1x1x1x8xf32>) outs(%23 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":33:11), %out: f32 loc("<stdin>":34:11)):
      linalg.yield %in : f32 loc("<stdin>":34:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":34:11)
    %25 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":35:11)
    %26 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22, %24 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%25 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":32:11), %in_24: f32 loc("<stdin>":34:11), %out: f32 loc("<stdin>":35:11)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":35:11)
      linalg.yield %111 : f32 loc("<stdin>":35:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":35:11)
    %27 = tensor.empty() : tensor<1x6x6x8xf32> loc(callsite("<stdin>":103:10 at "<stdin>":36:11))
    %28 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26 : tensor<1x6x6x8xf32>) outs(%27 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":35:11), %out: f32 loc(callsite("<stdin>":103:10 at "<stdin>":36:11))):
      %111 = arith.maximumf %in, %cst_6 : f32 loc(callsite("<stdin>":103:10 at "<stdin>":36:11))
      linalg.yield %111 : f32 loc(callsite("<stdin>":103:10 at "<stdin>":36:11))
    } -> tensor<1x6x6x8xf32> loc(callsite("<stdin>":103:10 at "<stdin>":36:11))
    %padded_20 = tensor.pad %28 low[0, 1, 1, 0] high[0, 1, 1, 0] {
    ^bb0(%arg1: index loc("<stdin>":37:11), %arg2: index loc("<stdin>":37:11), %arg3: index loc("<stdin>":37:11), %arg4: index loc("<stdin>":37:11)):
      tensor.yield %cst_6 : f32 loc("<stdin>":37:11)
    } : tensor<1x6x6x8xf32> to tensor<1x8x8x8xf32> loc("<stdin>":37:11)
    %29 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":37:11)
    %30 = linalg.fill ins(%cst_6 : f32) outs(%29 : tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32> loc("<stdin>":37:11)
    %31 = linalg.depthwise_conv_2d_nhwc_hwc {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>} ins(%padded_20, %cst_0 : tensor<1x8x8x8xf32>, tensor<3x3x8xf32>) outs(%30 : tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32> loc("<stdin>":37:11)
    %32 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":39:11)
    %33 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_11 : tensor<1x1x1x8xf32>) outs(%32 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":38:11), %out: f32 loc("<stdin>":39:11)):
      linalg.yield %in : f32 loc("<stdin>":39:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":39:11)
    %34 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":40:11)
    %35 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%31, %33 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%34 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":37:11), %in_24: f32 loc("<stdin>":39:11), %out: f32 loc("<stdin>":40:11)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":40:11)
      linalg.yield %111 : f32 loc("<stdin>":40:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":40:11)
    %expanded = tensor.expand_shape %35 [[0], [1], [2], [3, 4]] output_shape [1, 6, 6, 2, 4] : tensor<1x6x6x8xf32> into tensor<1x6x6x2x4xf32> loc("<stdin>":41:11)
    %36 = tensor.empty() : tensor<1x6x6x2x4xf32> loc("<stdin>":42:11)
    %37 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<1x6x6x2x4xf32>) outs(%36 : tensor<1x6x6x2x4xf32>) {
    ^bb0(%in: f32 loc("<stdin>":41:11), %out: f32 loc("<stdin>":42:11)):
      %111 = arith.mulf %in, %in : f32 loc("<stdin>":42:11)
      linalg.yield %111 : f32 loc("<stdin>":42:11)
    } -> tensor<1x6x6x2x4xf32> loc("<stdin>":42:11)
    %38 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":44:27)
    %39 = linalg.fill ins(%cst_6 : f32) outs(%38 : tensor<1x2xf32>) -> tensor<1x2xf32> loc("<stdin>":44:27)
    %40 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4) -> (d0, d2, d3, d1, d4)>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction", "reduction", "reduction"]} ins(%expanded : tensor<1x6x6x2x4xf32>) outs(%39 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":44:27), %out: f32 loc("<stdin>":44:27)):
      %111 = arith.addf %out, %in : f32 loc("<stdin>":44:27)
      linalg.yield %111 : f32 loc("<stdin>":44:27)
    } -> tensor<1x2xf32> loc("<stdin>":44:27)
    %41 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":47:11)
    %42 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%40 : tensor<1x2xf32>) outs(%41 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":44:27), %out: f32 loc("<stdin>":47:11)):
      %111 = arith.divf %in, %cst_4 : f32 loc("<stdin>":47:11)
      linalg.yield %111 : f32 loc("<stdin>":47:11)
    } -> tensor<1x2xf32> loc("<stdin>":47:11)
    %43 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":49:27)
    %44 = linalg.fill ins(%cst_6 : f32) outs(%43 : tensor<1x2xf32>) -> tensor<1x2xf32> loc("<stdin>":49:27)
    %45 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4) -> (d0, d2, d3, d1, d4)>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction", "reduction", "reduction"]} ins(%37 : tensor<1x6x6x2x4xf32>) outs(%44 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":49:27), %out: f32 loc("<stdin>":49:27)):
      %111 = arith.addf %out, %in : f32 loc("<stdin>":49:27)
      linalg.yield %111 : f32 loc("<stdin>":49:27)
    } -> tensor<1x2xf32> loc("<stdin>":49:27)
    %46 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":52:11)
    %47 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%45 : tensor<1x2xf32>) outs(%46 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":49:27), %out: f32 loc("<stdin>":52:11)):
      %111 = arith.divf %in, %cst_4 : f32 loc("<stdin>":52:11)
      linalg.yield %111 : f32 loc("<stdin>":52:11)
    } -> tensor<1x2xf32> loc("<stdin>":52:11)
    %48 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":53:11)
    %49 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%42 : tensor<1x2xf32>) outs(%48 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":47:11), %out: f32 loc("<stdin>":53:11)):
      %111 = arith.mulf %in, %in : f32 loc("<stdin>":53:11)
      linalg.yield %111 : f32 loc("<stdin>":53:11)
    } -> tensor<1x2xf32> loc("<stdin>":53:11)
    %50 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":54:11)
    %51 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%47, %49 : tensor<1x2xf32>, tensor<1x2xf32>) outs(%50 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":52:11), %in_24: f32 loc("<stdin>":53:11), %out: f32 loc("<stdin>":54:11)):
      %111 = arith.subf %in, %in_24 : f32 loc("<stdin>":54:11)
      linalg.yield %111 : f32 loc("<stdin>":54:11)
    } -> tensor<1x2xf32> loc("<stdin>":54:11)
    %52 = tensor.empty() : tensor<1x2xf32> loc("<stdin>":57:11)
    %53 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%51 : tensor<1x2xf32>) outs(%52 : tensor<1x2xf32>) {
    ^bb0(%in: f32 loc("<stdin>":54:11), %out: f32 loc("<stdin>":57:11)):
      %111 = arith.maximumf %in, %cst_6 : f32 loc("<stdin>":57:11)
      linalg.yield %111 : f32 loc("<stdin>":57:11)
    } -> tensor<1x2xf32> loc("<stdin>":57:11)
    %54 = tensor.empty() : tensor<1x2x4xf32> loc("<stdin>":58:11)
    %55 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%42 : tensor<1x2xf32>) outs(%54 : tensor<1x2x4xf32>) {
    ^bb0(%in: f32 loc("<stdin>":47:11), %out: f32 loc("<stdin>":58:11)):
      linalg.yield %in : f32 loc("<stdin>":58:11)
    } -> tensor<1x2x4xf32> loc("<stdin>":58:11)
    %collapsed = tensor.collapse_shape %55 [[0], [1, 2]] : tensor<1x2x4xf32> into tensor<1x8xf32> loc("<stdin>":59:11)
    %56 = tensor.empty() : tensor<1x2x4xf32> loc("<stdin>":60:11)
    %57 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%53 : tensor<1x2xf32>) outs(%56 : tensor<1x2x4xf32>) {
    ^bb0(%in: f32 loc("<stdin>":57:11), %out: f32 loc("<stdin>":60:11)):
      linalg.yield %in : f32 loc("<stdin>":60:11)
    } -> tensor<1x2x4xf32> loc("<stdin>":60:11)
    %collapsed_21 = tensor.collapse_shape %57 [[0], [1, 2]] : tensor<1x2x4xf32> into tensor<1x8xf32> loc("<stdin>":61:11)
    %58 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":63:11)
    %59 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed_21 : tensor<1x8xf32>) outs(%58 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":61:11), %out: f32 loc("<stdin>":63:11)):
      linalg.yield %in : f32 loc("<stdin>":63:11)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":63:11)
    %60 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":64:11)
    %61 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed : tensor<1x8xf32>) outs(%60 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":59:11), %out: f32 loc("<stdin>":64:11)):
      linalg.yield %in : f32 loc("<stdin>":64:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":64:11)
    %62 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":65:11)
    %63 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%35, %61 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%62 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":40:11), %in_24: f32 loc("<stdin>":64:11), %out: f32 loc("<stdin>":65:11)):
      %111 = arith.subf %in, %in_24 : f32 loc("<stdin>":65:11)
      linalg.yield %111 : f32 loc("<stdin>":65:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":65:11)
    %64 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":68:11)
    %65 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%59 : tensor<1x1x1x8xf32>) outs(%64 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":63:11), %out: f32 loc("<stdin>":68:11)):
      %111 = arith.addf %in, %cst_3 : f32 loc("<stdin>":68:11)
      linalg.yield %111 : f32 loc("<stdin>":68:11)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":68:11)
    %66 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":69:11)
    %67 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%65 : tensor<1x1x1x8xf32>) outs(%66 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":68:11), %out: f32 loc("<stdin>":69:11)):
      %111 = math.rsqrt %in : f32 loc("<stdin>":69:11)
      linalg.yield %111 : f32 loc("<stdin>":69:11)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":69:11)
    %68 = tensor.empty() : tensor<1x1x1x8xf32> loc("<stdin>":71:11)
    %69 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%67, %cst_10 : tensor<1x1x1x8xf32>, tensor<1x1x1x8xf32>) outs(%68 : tensor<1x1x1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":69:11), %in_24: f32 loc("<stdin>":70:11), %out: f32 loc("<stdin>":71:11)):
      %111 = arith.mulf %in, %in_24 : f32 loc("<stdin>":71:11)
      linalg.yield %111 : f32 loc("<stdin>":71:11)
    } -> tensor<1x1x1x8xf32> loc("<stdin>":71:11)
    %70 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":72:11)
    %71 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%69 : tensor<1x1x1x8xf32>) outs(%70 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":71:11), %out: f32 loc("<stdin>":72:11)):
      linalg.yield %in : f32 loc("<stdin>":72:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":72:11)
    %72 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":73:11)
    %73 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%63, %71 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%72 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":65:11), %in_24: f32 loc("<stdin>":72:11), %out: f32 loc("<stdin>":73:11)):
      %111 = arith.mulf %in, %in_24 : f32 loc("<stdin>":73:11)
      linalg.yield %111 : f32 loc("<stdin>":73:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":73:11)
    %74 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":75:11)
    %75 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_9 : tensor<1x1x1x8xf32>) outs(%74 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":74:11), %out: f32 loc("<stdin>":75:11)):
      linalg.yield %in : f32 loc("<stdin>":75:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":75:11)
    %76 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":76:11)
    %77 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%73, %75 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%76 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":73:11), %in_24: f32 loc("<stdin>":75:11), %out: f32 loc("<stdin>":76:11)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":76:11)
      linalg.yield %111 : f32 loc("<stdin>":76:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":76:11)
    %78 = tensor.empty() : tensor<1x6x6x8xf32> loc(callsite("<stdin>":107:10 at "<stdin>":77:11))
    %79 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%77 : tensor<1x6x6x8xf32>) outs(%78 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":76:11), %out: f32 loc(callsite("<stdin>":107:10 at "<stdin>":77:11))):
      %111 = arith.negf %in : f32 loc(callsite("<stdin>":107:10 at "<stdin>":77:11))
      linalg.yield %111 : f32 loc(callsite("<stdin>":107:10 at "<stdin>":77:11))
    } -> tensor<1x6x6x8xf32> loc(callsite("<stdin>":107:10 at "<stdin>":77:11))
    %80 = tensor.empty() : tensor<1x6x6x8xf32> loc(callsite("<stdin>":108:10 at "<stdin>":77:11))
    %81 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%79 : tensor<1x6x6x8xf32>) outs(%80 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc(callsite("<stdin>":107:10 at "<stdin>":77:11)), %out: f32 loc(callsite("<stdin>":108:10 at "<stdin>":77:11))):
      %111 = math.exp %in : f32 loc(callsite("<stdin>":108:10 at "<stdin>":77:11))
      linalg.yield %111 : f32 loc(callsite("<stdin>":108:10 at "<stdin>":77:11))
    } -> tensor<1x6x6x8xf32> loc(callsite("<stdin>":108:10 at "<stdin>":77:11))
    %82 = tensor.empty() : tensor<1x6x6x8xf32> loc(callsite("<stdin>":111:10 at "<stdin>":77:11))
    %83 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%81 : tensor<1x6x6x8xf32>) outs(%82 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc(callsite("<stdin>":108:10 at "<stdin>":77:11)), %out: f32 loc(callsite("<stdin>":111:10 at "<stdin>":77:11))):
      %111 = arith.addf %in, %cst_2 : f32 loc(callsite("<stdin>":111:10 at "<stdin>":77:11))
      linalg.yield %111 : f32 loc(callsite("<stdin>":111:10 at "<stdin>":77:11))
    } -> tensor<1x6x6x8xf32> loc(callsite("<stdin>":111:10 at "<stdin>":77:11))
    %84 = tensor.empty() : tensor<1x6x6x8xf32> loc(callsite("<stdin>":114:10 at "<stdin>":77:11))
    %85 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%83 : tensor<1x6x6x8xf32>) outs(%84 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc(callsite("<stdin>":111:10 at "<stdin>":77:11)), %out: f32 loc(callsite("<stdin>":114:10 at "<stdin>":77:11))):
      %111 = arith.divf %cst_2, %in : f32 loc(callsite("<stdin>":114:10 at "<stdin>":77:11))
      linalg.yield %111 : f32 loc(callsite("<stdin>":114:10 at "<stdin>":77:11))
    } -> tensor<1x6x6x8xf32> loc(callsite("<stdin>":114:10 at "<stdin>":77:11))
    %86 = tensor.empty() : tensor<1x6x6x8xf32> loc(callsite("<stdin>":115:10 at "<stdin>":77:11))
    %87 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%77, %85 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%86 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":76:11), %in_24: f32 loc(callsite("<stdin>":114:10 at "<stdin>":77:11)), %out: f32 loc(callsite("<stdin>":115:10 at "<stdin>":77:11))):
      %111 = arith.mulf %in, %in_24 : f32 loc(callsite("<stdin>":115:10 at "<stdin>":77:11))
      linalg.yield %111 : f32 loc(callsite("<stdin>":115:10 at "<stdin>":77:11))
    } -> tensor<1x6x6x8xf32> loc(callsite("<stdin>":115:10 at "<stdin>":77:11))
    %88 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":78:11)
    %89 = linalg.fill ins(%cst_6 : f32) outs(%88 : tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32> loc("<stdin>":78:11)
    %90 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>} ins(%87, %cst_18 : tensor<1x6x6x8xf32>, tensor<1x1x8x8xf32>) outs(%89 : tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32> loc("<stdin>":78:11)
    %91 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":80:11)
    %92 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_8 : tensor<1x1x1x8xf32>) outs(%91 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":79:11), %out: f32 loc("<stdin>":80:11)):
      linalg.yield %in : f32 loc("<stdin>":80:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":80:11)
    %93 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":81:11)
    %94 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%90, %92 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%93 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":78:11), %in_24: f32 loc("<stdin>":80:11), %out: f32 loc("<stdin>":81:11)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":81:11)
      linalg.yield %111 : f32 loc("<stdin>":81:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":81:11)
    %95 = tensor.empty() : tensor<1x6x6x8xf32> loc("<stdin>":82:11)
    %96 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28, %94 : tensor<1x6x6x8xf32>, tensor<1x6x6x8xf32>) outs(%95 : tensor<1x6x6x8xf32>) {
    ^bb0(%in: f32 loc(callsite("<stdin>":103:10 at "<stdin>":36:11)), %in_24: f32 loc("<stdin>":81:11), %out: f32 loc("<stdin>":82:11)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":82:11)
      linalg.yield %111 : f32 loc("<stdin>":82:11)
    } -> tensor<1x6x6x8xf32> loc("<stdin>":82:11)
    %97 = tensor.empty() : tensor<2x2xf32> loc("<stdin>":85:11)
    %98 = tensor.empty() : tensor<1x3x3x8xf32> loc("<stdin>":85:11)
    %99 = linalg.fill ins(%cst : f32) outs(%98 : tensor<1x3x3x8xf32>) -> tensor<1x3x3x8xf32> loc("<stdin>":85:11)
    %100 = linalg.pooling_nhwc_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%96, %97 : tensor<1x6x6x8xf32>, tensor<2x2xf32>) outs(%99 : tensor<1x3x3x8xf32>) -> tensor<1x3x3x8xf32> loc("<stdin>":85:11)
    %101 = tensor.empty() : tensor<1x8xf32> loc("<stdin>":91:27)
    %102 = linalg.fill ins(%cst_6 : f32) outs(%101 : tensor<1x8xf32>) -> tensor<1x8xf32> loc("<stdin>":91:27)
    %103 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d2, d3, d1)>, affine_map<(d0, d1, d2, d3) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%100 : tensor<1x3x3x8xf32>) outs(%102 : tensor<1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":91:27), %out: f32 loc("<stdin>":91:27)):
      %111 = arith.addf %out, %in : f32 loc("<stdin>":91:27)
      linalg.yield %111 : f32 loc("<stdin>":91:27)
    } -> tensor<1x8xf32> loc("<stdin>":91:27)
    %104 = tensor.empty() : tensor<1x8xf32> loc("<stdin>":94:11)
    %105 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%103 : tensor<1x8xf32>) outs(%104 : tensor<1x8xf32>) {
    ^bb0(%in: f32 loc("<stdin>":91:27), %out: f32 loc("<stdin>":94:11)):
      %111 = arith.divf %in, %cst_1 : f32 loc("<stdin>":94:11)
      linalg.yield %111 : f32 loc("<stdin>":94:11)
    } -> tensor<1x8xf32> loc("<stdin>":94:11)
    %collapsed_22 = tensor.collapse_shape %105 [[0, 1]] : tensor<1x8xf32> into tensor<8xf32> loc("<stdin>":95:11)
    %106 = tensor.empty() : tensor<5xf32> loc("<stdin>":95:11)
    %107 = linalg.fill ins(%cst_6 : f32) outs(%106 : tensor<5xf32>) -> tensor<5xf32> loc("<stdin>":95:11)
    %108 = linalg.vecmat ins(%collapsed_22, %cst_19 : tensor<8xf32>, tensor<8x5xf32>) outs(%107 : tensor<5xf32>) -> tensor<5xf32> loc("<stdin>":95:11)
    %expanded_23 = tensor.expand_shape %108 [[0, 1]] output_shape [1, 5] : tensor<5xf32> into tensor<1x5xf32> loc("<stdin>":95:11)
    %109 = tensor.empty() : tensor<1x5xf32> loc("<stdin>":97:11)
    %110 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%expanded_23, %cst_7 : tensor<1x5xf32>, tensor<1x5xf32>) outs(%109 : tensor<1x5xf32>) {
    ^bb0(%in: f32 loc("<stdin>":95:11), %in_24: f32 loc("<stdin>":96:11), %out: f32 loc("<stdin>":97:11)):
      %111 = arith.addf %in, %in_24 : f32 loc("<stdin>":97:11)
      linalg.yield %111 : f32 loc("<stdin>":97:11)
    } -> tensor<1x5xf32> loc("<stdin>":97:11)
    util.return %110 : tensor<1x5xf32> loc("<stdin>":98:5)
  } loc("<stdin>":2:3)
} loc("<stdin>":1:1)