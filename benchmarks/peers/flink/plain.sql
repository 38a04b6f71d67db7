CREATE VIEW answer AS SELECT
  e.message.data.LSH as lsh, e.message.data.NSRSBH as nsrsbh, e.message.data.QMYC as qmyc,
  e.message.data.QMZ as qmz, e.message.data.QM_SJ as qm_sj, e.message.data.YX_BZ as yx_bz,
  e.message.data.ZGHQ_BZ as zghq_bz, e.message.data.ZGHQ_SJ as zghq_sj, e.message.data.SKSSQ as skssq,
  e.message.data.SWJG_DM as swjg_dm, coalesce(e.message.data.SWRY_DM, '') as swry_dm, e.message.data.CZSJ as czsj,
  e.message.data.YNSRSBH as ynsrsbh, e.message.data.SJTBSJ as sjtbsj, e.message.data.SJCZBS as sjczbs
FROM events e;
