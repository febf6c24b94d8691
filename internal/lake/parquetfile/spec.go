package parquetfile

// The numbers in this file are those of parquet.thrift, in apache/parquet-format.

// Field IDs, each named for its struct and its field.
const (
	fileVersion      = 1
	fileSchema       = 2
	fileNumRows      = 3
	fileRowGroups    = 4
	fileKeyValues    = 5
	fileCreatedBy    = 6
	fileColumnOrders = 7

	keyValueKey   = 1
	keyValueValue = 2

	columnOrderTypeDefined = 1

	elementType          = 1
	elementTypeLength    = 2
	elementRepetition    = 3
	elementName          = 4
	elementNumChildren   = 5
	elementConvertedType = 6
	elementScale         = 7
	elementPrecision     = 8
	elementFieldID       = 9
	elementLogicalType   = 10

	rowGroupColumns        = 1
	rowGroupTotalByteSize  = 2
	rowGroupNumRows        = 3
	rowGroupFileOffset     = 5
	rowGroupCompressedSize = 6

	chunkFileOffset        = 2
	chunkMetaData          = 3
	chunkOffsetIndexOffset = 4
	chunkOffsetIndexLength = 5
	chunkColumnIndexOffset = 6
	chunkColumnIndexLength = 7

	offsetIndexLocations = 1

	locationOffset   = 1
	locationSize     = 2
	locationFirstRow = 3

	columnIndexNullPages  = 1
	columnIndexMinValues  = 2
	columnIndexMaxValues  = 3
	columnIndexOrder      = 4
	columnIndexNullCounts = 5

	columnType                 = 1
	columnEncodings            = 2
	columnPath                 = 3
	columnCodec                = 4
	columnNumValues            = 5
	columnUncompressedSize     = 6
	columnCompressedSize       = 7
	columnDataPageOffset       = 9
	columnDictionaryPageOffset = 11
	columnStatistics           = 12

	statisticsNullCount = 3
	statisticsMaxValue  = 5
	statisticsMinValue  = 6

	pageType             = 1
	pageUncompressedSize = 2
	pageCompressedSize   = 3
	pageCRC              = 4
	pageDataHeader       = 5
	pageDictionaryHeader = 7

	dataPageNumValues          = 1
	dataPageEncoding           = 2
	dataPageDefinitionEncoding = 3
	dataPageRepetitionEncoding = 4

	dictionaryPageNumValues = 1
	dictionaryPageEncoding  = 2

	logicalString    = 1
	logicalMap       = 2
	logicalList      = 3
	logicalDecimal   = 5
	logicalDate      = 6
	logicalTime      = 7
	logicalTimestamp = 8
	logicalInteger   = 10
	logicalUnknown   = 11
	logicalJSON      = 12

	decimalScale     = 1
	decimalPrecision = 2

	integerBitWidth = 1
	integerIsSigned = 2

	timeIsAdjustedToUTC = 1
	timeUnit            = 2

	timeUnitMillis = 1 // then micros and nanos
)

// Type
const (
	booleanType     int32 = 0
	int32Type       int32 = 1
	int64Type       int32 = 2
	floatType       int32 = 4
	doubleType      int32 = 5
	byteArrayType   int32 = 6
	fixedLengthType int32 = 7
)

// ConvertedType
const (
	convertedUTF8            int32 = 0
	convertedMap             int32 = 1
	convertedList            int32 = 3
	convertedDecimal         int32 = 5
	convertedDate            int32 = 6
	convertedTimestampMillis int32 = 9  // then micros
	convertedUint8           int32 = 11 // then 16, 32 and 64 bits
	convertedInt8            int32 = 15 // likewise
	convertedJSON            int32 = 19
)

// FieldRepetitionType
const (
	required int32 = 0
	optional int32 = 1
	repeated int32 = 2
)

// Encoding
const (
	plainEncoding      int32 = 0
	levelEncoding      int32 = 3 // RLE
	dictionaryEncoding int32 = 8 // RLE_DICTIONARY
)

// CompressionCodec
const (
	snappyCodec int32 = 1
	gzipCodec   int32 = 2
	zstdCodec   int32 = 6
)

// PageType
const (
	dataPageType       int32 = 0
	dictionaryPageType int32 = 2
)

// BoundaryOrder
const unorderedBoundaries int32 = 0
