CREATE VIEW answer AS SELECT
  message.data.LSH as lsh, message.data.NSRSBH as nsrsbh, message.data.QMYC as qmyc, message.data.QMZ as qmz,
  message.data.QM_SJ as qm_sj, message.data.YX_BZ as yx_bz, message.data.ZGHQ_BZ as zghq_bz,
  message.data.ZGHQ_SJ as zghq_sj, message.data.SKSSQ as skssq, message.data.SWJG_DM as swjg_dm,
  coalesce(message.data.SWRY_DM, '') as swry_dm, message.data.CZSJ as czsj, message.data.YNSRSBH as ynsrsbh,
  message.data.SJTBSJ as sjtbsj, message.data.SJCZBS as sjczbs
FROM events;
